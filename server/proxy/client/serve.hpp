#pragma once

#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// Answers one request.
Task<> serve(WorkerContext& context, net::Exchange& client);

}  // namespace herdless::proxy
