#pragma once

#include "cache/flight/lookup.hpp"
#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// Sends the request to the origin as it came, and the answer to this client.
// With a lookup, the cache learns from the answer and may store it.
Task<Result> pass(Visit& visit, cache::Lookup* lookup);

}  // namespace herdless::proxy
