#include "policy/request/forwarding.hpp"

#include "policy/routing/gateway.hpp"
#include "policy/routing/route.hpp"

namespace herdless::policy {
namespace {

constexpr auto forwarded_headers = http::name_list({"X-Forwarded-*", "Forwarded", "X-Forwarded"});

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
  return lists_header(forwarded_headers, name) || lists_header(address_headers, name) ||
         lists_header(location_headers, name);
}

Forwarding apply_forwarding(http::Fields& request, const Sender& sender) {
  Forwarding result{sender.secure ? "https" : "http", {}};
  thread_local std::string chain;  // reused, so that a hit allocates nothing
  chain.clear();
  if (sender.trusted) {
    if (const std::string_view claimed = claimed_scheme(request); !claimed.empty()) result.scheme = claimed;
    request.for_each_item("X-Forwarded-For", [](std::string_view hop) { append(chain, hop, ", "); });
  }
  static constexpr auto suspects = forwarded_headers.filter | address_headers.filter |
                                   location_headers.filter |
                                   http::name_list({"Proxy", "Surrogate-Capability"}).filter;
  request.remove_among_if(suspects, [&](http::Field field) {
    // CGI turns `Proxy` into HTTP_PROXY, which would redirect the origin's own outgoing requests.
    if (http::iequals(field.name, "Proxy")) return true;
    // Otherwise the origin would write ESI tags into a shared page, and nothing would process them.
    if (same_header(field.name, "Surrogate-Capability")) return !sender.trusted;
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

}  // namespace herdless::policy
