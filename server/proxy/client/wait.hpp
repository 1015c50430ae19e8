#pragma once

#include "cache/flight/lookup.hpp"
#include "proxy/client/reply.hpp"
#include "proxy/fetch/handover.hpp"

namespace herdless::proxy {

// Follows a flight as one of its readers. `handover` is set for the request that caused it.
Task<Result> wait_for_flight(Visit& visit, cache::Lookup& lookup, Handover* handover, cache::Hint& hint,
                             Time deadline);

}  // namespace herdless::proxy
