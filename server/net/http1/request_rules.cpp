#include "net/http1/request_rules.hpp"

#include "http/url/url.hpp"

namespace herdless::net {
namespace {

Fault check_and_normalise_target(http::RequestHead& head) {
  if (std::string_view(head.method) == "CONNECT") return Fault::unsupported_method;
  const size_t hosts = head.fields.count("Host");
  if (hosts > 1 || (hosts == 0 && head.version >= 11)) return Fault::bad_host;
  if (hosts == 1 && !http::is_valid_authority(head.fields.value("Host"))) return Fault::bad_host;
  if (head.target.find('#') != std::string::npos) return Fault::malformed;
  if (head.target.starts_with('/') || (head.target == "*" && head.method == "OPTIONS")) return Fault::none;
  // RFC 9112 section 3.2.2: the authority of an absolute target replaces Host.
  auto url = http::parse_url(head.target);
  if (!url) return Fault::malformed;
  head.fields.set("Host", url->authority);
  head.target = std::move(url->target);
  return Fault::none;
}

// Tunnelled HTTP/2 would carry requests that no rule here has seen.
std::string wanted_upgrade(const Incoming& incoming) {
  const http::RequestHead& head = incoming.head;
  std::string protocols;
  if (!head.fields.has("Upgrade") || head.version < 11 || incoming.framing.has_body() ||
      !head.fields.has_token("Connection", "upgrade"))
    return protocols;
  head.fields.for_each_item("Upgrade", [&](std::string_view protocol) {
    const bool is_http = http::istarts_with(protocol, "h2") || http::istarts_with(protocol, "HTTP/") ||
                         http::istarts_with(protocol, "TLS/");
    if (!is_http) append(protocols, protocols.empty() ? "" : ", ", protocol);
  });
  return protocols;
}

}  // namespace

Fault admit_request(Incoming& incoming, const Limits& limits) {
  http::RequestHead& head = incoming.head;
  const auto framing = http::request_framing(head);
  if (!framing) return Fault::ambiguous_framing;
  if (framing->length > limits.max_request_body) return Fault::body_too_large;
  incoming.had_absolute_target = !head.target.starts_with('/');
  if (const Fault fault = check_and_normalise_target(head); fault != Fault::none) return fault;
  if (head.fields.has("Expect")) {
    if (!http::iequals(head.fields.joined("Expect"), "100-continue")) return Fault::bad_expectation;
    incoming.expects_continue = head.version == 20 || (head.version == 11 && framing->has_body());
    head.fields.remove("Expect");
  }
  incoming.framing = *framing;
  incoming.upgrade = wanted_upgrade(incoming);
  incoming.keep_alive = http::wants_keep_alive(head.fields, head.version);
  http::remove_hop_by_hop(head.fields);
  return Fault::none;
}

}  // namespace herdless::net
