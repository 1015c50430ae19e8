#pragma once

#include "cache/flight/lookup.hpp"
#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// For a request whose page may be on disk. True if it has been answered from there. Otherwise the hint has
// the copy, if there is one, for the next lookup to move up into memory.
Task<bool> serve_from_disk(Visit& visit, cache::Hint& hint);

}  // namespace herdless::proxy
