#pragma once

#include "cache/flight/lookup.hpp"
#include "proxy/client/visit.hpp"
#include "proxy/fetch/handover.hpp"

namespace herdless::proxy {

enum class AfterWait {
  answered,
  look_again,  // the flight was not for this request; the hint says what it learned
  pass,        // the request must go to the origin as it came
};

// Follows a flight as one of its readers. `handover` is set for the request that caused it.
Task<AfterWait> wait_for_flight(Visit& visit, cache::Lookup& lookup, Handover* handover, cache::Hint& hint,
                                Time deadline);

}  // namespace herdless::proxy
