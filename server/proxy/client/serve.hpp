#pragma once

#include "net/exchange.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

// Answers one request.
Task<> serve(Worker& worker, net::Exchange& client);

}  // namespace herdless::proxy
