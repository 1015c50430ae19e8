#include "policy/forwarding.hpp"

#include "policy/route.hpp"

namespace herdless::policy {
namespace {

constexpr auto address_headers =
    http::name_list({"X-Forwarded-*", "Forwarded", "X-Forwarded", "Forwarded-For", "X-Real-IP", "X-Client-IP",
                     "Client-IP", "True-Client-IP", "CF-Connecting-IP", "Fastly-Client-IP",
                     "X-Cluster-Client-IP", "X-Original-Forwarded-For"});

constexpr auto location_headers = http::name_list(
    {"X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Prefix", "X-Forwarded-Path", "X-Forwarded-Uri",
     "X-Forwarded-Scheme", "X-Forwarded-Protocol", "X-Forwarded-Ssl", "X-Host", "X-Original-Host", "X-Scheme",
     "X-Url-Scheme", "Front-End-Https", "CF-Visitor", "CloudFront-Forwarded-Proto"});

// Visits the parameters of every element of Forwarded (RFC 7239).
template <typename Visit>
void for_each_forwarded_parameter(const http::Fields& request, const Visit& visit) {
  request.for_each_item("Forwarded", [&](std::string_view element) {
    while (!element.empty()) {
      std::string_view value = http::take_until(element, ';');
      const std::string_view name = http::trim(http::take_until(value, '='));
      visit(name, http::trim(value));
    }
  });
}

std::string_view claimed_scheme(const http::Fields& request) {
  std::string_view claimed = http::trim(http::before(request.value("X-Forwarded-Proto"), ','));
  for_each_forwarded_parameter(request, [&](std::string_view name, std::string_view value) {
    if (claimed.empty() && http::iequals(name, "proto")) claimed = value;
  });
  if (claimed.starts_with('"')) claimed = http::before(claimed.substr(1), '"');
  if (http::iequals(claimed, "https") || http::iequals(claimed, "wss")) return "https";
  return http::iequals(claimed, "http") ? "http" : "";
}

}  // namespace

bool is_forwarding_header(std::string_view name) {
  return lists_header(address_headers, name) || lists_header(location_headers, name);
}

Forwarding apply_forwarding(http::Fields& request, const Sender& sender) {
  Forwarding result{sender.secure ? "https" : "http", {}};
  thread_local std::string chain;  // kept, so that a hit allocates nothing
  chain.clear();
  if (sender.trusted) {
    if (const std::string_view claimed = claimed_scheme(request); !claimed.empty()) result.scheme = claimed;
    request.for_each_item("X-Forwarded-For", [](std::string_view hop) { append(chain, hop, ", "); });
  }
  static constexpr auto suspects =
      address_headers.filter | location_headers.filter | http::name_list({"Proxy"}).filter;
  request.remove_among_if(suspects, [&](http::Field field) {
    // CGI turns `Proxy` into HTTP_PROXY, which would redirect the origin's own outgoing requests.
    if (http::iequals(field.name, "Proxy")) return true;
    if (!is_forwarding_header(field.name)) return false;
    if (!sender.trusted) {
      result.dropped = field.name;
      return true;
    }
    // A proxy writes hyphens, so an underscore came from its client.
    return http::iequals(field.name, "X-Forwarded-For") || http::iequals(field.name, "X-Forwarded-Proto") ||
           field.name.find('_') != std::string_view::npos;
  });
  request.add("X-Forwarded-For", chain.append(sender.address));
  request.add("X-Forwarded-Proto", result.scheme);
  return result;
}

void append_forwarded_location(std::string& out, const http::Fields& request) {
  request.for_each_among(location_headers.filter, [&](http::Field field) {
    if (!lists_header(location_headers, field.name)) return;
    for (const char c : field.name) out.push_back(http::to_lower(c));
    append(out, ": ", field.value, '\n');
  });
  for_each_forwarded_parameter(request, [&](std::string_view name, std::string_view value) {
    if (http::iequals(name, "host") || http::iequals(name, "proto")) {
      append(out, "forwarded: ", http::lowercase(name), '=', value, '\n');
    }
  });
}

}  // namespace herdless::policy
