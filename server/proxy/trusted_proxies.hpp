#pragma once

#include "net/exchange.hpp"
#include "policy/request/request.hpp"

namespace herdless::proxy {

class TrustedProxies final : public policy::ClientFinder {
 public:
  TrustedProxies() = default;
  explicit TrustedProxies(std::vector<net::Network> networks) : networks_(std::move(networks)) {}

  const std::vector<net::Network>& networks() const { return networks_; }
  bool contains(const net::Address& address) const;
  // Returns the nearest hop that is not a trusted proxy. For IPv6 it returns the /64, since one machine may
  // have all of it.
  std::string client_of(const http::Fields& request) const override;
  // The same for a request as it arrived. Returns nothing unless the peer is a trusted proxy.
  std::optional<std::string> client_behind(const net::Peer& peer, const http::Fields& request) const;
  policy::ClientAddresses addresses_of(const http::Fields& request) const override;
  // Returns that hop's address, if a proxy has reported one.
  std::optional<net::Address> relayed_client(const http::Fields& request) const;

 private:
  std::string_view nearest_untrusted(const std::vector<std::string_view>& hops) const;

  std::vector<net::Network> networks_;
};

}  // namespace herdless::proxy
