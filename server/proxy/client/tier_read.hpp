#pragma once

#include "cache/flight/lookup.hpp"
#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// Reads the tiers for a request whose page is not in memory, and returns true if that has answered the
// request. Otherwise the hint has the copy, if there is one, and the next lookup moves it into memory.
Task<bool> serve_from_disk(Visit& visit, cache::Hint& hint);

}  // namespace herdless::proxy
