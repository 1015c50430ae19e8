#include "proxy/trusted_proxies.hpp"

#include <algorithm>

#include "policy/forwarding.hpp"

namespace herdless::proxy {
namespace {

constexpr size_t longest_client = 64;

// Some proxies write a port after it.
std::optional<net::Address> address_in(std::string_view hop) {
  if (hop.starts_with('"')) hop = http::before(hop.substr(1), '"');
  const auto whole = net::Address::parse(hop, 0);
  return whole ? whole : net::Address::parse(http::host_of(hop), 0);
}

}  // namespace

bool TrustedProxies::contains(const net::Address& address) const {
  return std::any_of(networks_.begin(), networks_.end(),
                     [&](const net::Network& network) { return network.contains(address); });
}

std::string TrustedProxies::client_of(const http::Fields& request) const {
  std::vector<std::string_view> hops;
  request.for_each_item("X-Forwarded-For", [&](std::string_view hop) { hops.push_back(hop); });
  // The last is our own peer. If it wrote no hop there, it may have used one of these.
  if (hops.size() == 1) {
    policy::for_each_forwarded_parameter(request, [&](std::string_view name, std::string_view value) {
      if (http::iequals(name, "for")) hops.insert(hops.end() - 1, value);
    });
  }
  if (hops.size() == 1 && request.has("X-Real-IP")) hops.insert(hops.begin(), request.value("X-Real-IP"));
  for (size_t i = hops.size(); i-- > 0;) {
    const auto address = address_in(hops[i]);
    if (!address) return std::string(hops[i].substr(0, longest_client));
    if (i == 0 || !contains(*address)) return address->subscriber();
  }
  return "";
}

}  // namespace herdless::proxy
