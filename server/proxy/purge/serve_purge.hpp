#pragma once

#include "net/exchange.hpp"
#include "proxy/client/front_desk.hpp"

namespace herdless::proxy {

// Answers an app's purge on the public port. The request has no fault.
Task<> serve_purge(FrontDesk& desk, net::Exchange& client);

}  // namespace herdless::proxy
