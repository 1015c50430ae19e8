#pragma once

#include "net/address.hpp"
#include "net/limits.hpp"

namespace herdless::net {

// What a load balancer says ahead of a client's bytes, in version 1 or 2 of the PROXY protocol.
struct ProxyHeader {
  Fault fault = Fault::none;  // again while it is incomplete, or malformed
  size_t size = 0;
  std::optional<Address> client = {};  // none in the balancer's own checks
  bool ended_tls = false;
};

ProxyHeader parse_proxy_header(std::string_view input);

}  // namespace herdless::net
