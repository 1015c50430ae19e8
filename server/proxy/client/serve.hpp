#pragma once

#include "net/exchange.hpp"
#include "proxy/client/front_desk.hpp"

namespace herdless::proxy {

// Answers one request.
Task<> serve(FrontDesk& desk, net::Exchange& client);

}  // namespace herdless::proxy
