#pragma once

#include "net/exchange.hpp"

namespace herdless::net {

// What a request's head asks of its HTTP/1 connection.
struct ConnectionOptions {
  bool keep_alive = false;
  bool expects_continue = false;
};

// Checks a parsed head against RFC 9112 and brings `incoming` to its final form. An HTTP/1.0 request may
// be left without a Host.
Fault admit_request(Incoming& incoming, const Limits& limits, ConnectionOptions& options);

}  // namespace herdless::net
