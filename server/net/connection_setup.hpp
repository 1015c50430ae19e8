#pragma once

#include "net/exchange.hpp"
#include "net/stream.hpp"

namespace herdless::net {

// The steps before a connection's first request: the PROXY header, TLS and the choice of protocol. It is
// immutable.
struct ConnectionSetup {
  enum class Protocol { none, http1, http2 };

  // Updates `peer` with what the PROXY header and TLS reveal.
  Task<Protocol> admit(Loop& loop, Stream& stream, Peer& peer, Time deadline) const;

  std::shared_ptr<const TlsContext> tls;
  bool http2 = false;
  std::optional<std::vector<Network>> balancers;  // if set, only these may connect, with the PROXY protocol
  // These may begin with a PROXY header, which is skipped. AWS's balancer sends one on every port.
  std::vector<Network> health_checkers = {};
};

using ConnectionSetupPtr = std::shared_ptr<const ConnectionSetup>;

}  // namespace herdless::net
