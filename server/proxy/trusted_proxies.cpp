#include "proxy/trusted_proxies.hpp"

#include <algorithm>

#include "policy/request/forwarding.hpp"

namespace herdless::proxy {
namespace {

constexpr size_t longest_client = 64;

std::optional<net::Address> address_in(std::string_view hop) {
  return net::Address::parse(policy::bare_address(hop), 0);
}

// Returns the hops from the client to our own peer. The result is valid until this thread's next call.
const std::vector<std::string_view>& hops_of(const http::Fields& request) {
  thread_local std::vector<std::string_view> hops;
  hops.clear();
  request.for_each_item("X-Forwarded-For", [&](std::string_view hop) { hops.push_back(hop); });
  // A proxy that does not write X-Forwarded-For may write Forwarded or X-Real-IP.
  if (hops.size() == 1) {
    policy::for_each_forwarded_parameter(request, [&](std::string_view name, std::string_view value) {
      if (http::iequals(name, "for")) hops.insert(hops.end() - 1, value);
    });
  }
  if (hops.size() == 1 && request.has("X-Real-IP")) hops.insert(hops.begin(), request.value("X-Real-IP"));
  return hops;
}

}  // namespace

bool TrustedProxies::contains(const net::Address& address) const {
  return std::ranges::any_of(networks_,
                             [&](const net::Network& network) { return network.contains(address); });
}

std::string_view TrustedProxies::nearest_untrusted(const std::vector<std::string_view>& hops) const {
  for (size_t i = hops.size(); i-- > 0;) {
    const auto address = i == 0 ? std::nullopt : address_in(hops[i]);
    if (!address || !contains(*address)) return hops[i];
  }
  return {};
}

std::string TrustedProxies::client_of(const http::Fields& request) const {
  const std::vector<std::string_view>& hops = hops_of(request);
  // The only hop is our own peer, which we wrote, so it needs no parsing.
  if (hops.size() == 1 && hops[0].find(':') == std::string_view::npos)
    return std::string(hops[0].substr(0, longest_client));
  const std::string_view hop = nearest_untrusted(hops);
  const auto address = address_in(hop);
  return address ? address->subscriber() : std::string(hop.substr(0, longest_client));
}

std::optional<std::string> TrustedProxies::client_behind(const net::Peer& peer,
                                                         const http::Fields& request) const {
  if (!contains(peer.address)) return std::nullopt;
  thread_local http::Fields forwarded;  // reused, so that this allocates nothing
  forwarded = request;
  policy::apply_forwarding(forwarded, {peer.host, peer.secure, true});
  return client_of(forwarded);
}

policy::ClientAddresses TrustedProxies::addresses_of(const http::Fields& request) const {
  // With no proxy to trust, the header has only our own peer.
  const std::string_view listed = request.value("X-Forwarded-For");
  if (networks_.empty()) return {listed, listed, request};
  return {policy::bare_address(nearest_untrusted(hops_of(request))), http::trim(http::before(listed, ',')),
          request};
}

std::optional<net::Address> TrustedProxies::relayed_client(const http::Fields& request) const {
  const std::vector<std::string_view>& hops = hops_of(request);
  return hops.size() > 1 ? address_in(nearest_untrusted(hops)) : std::nullopt;
}

}  // namespace herdless::proxy
