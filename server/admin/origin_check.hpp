#pragma once

#include "proxy/worker.hpp"

namespace herdless::admin {

// Tests a connection to each replica whose state no request has shown lately. Only a read of /stats calls
// this, so an origin gets no such connection while nobody is looking, and it never gets a request.
Task<> check_origins(proxy::Worker& worker);

}  // namespace herdless::admin
