#pragma once

#include "net/exchange.hpp"

namespace herdless::net {

// Checks a parsed head against RFC 9112 and brings `incoming` to its final form. An HTTP/1.0 request may
// be left without a Host.
Fault admit_request(Incoming& incoming, const Limits& limits);

}  // namespace herdless::net
