#pragma once

#include "proxy/fetch/handover.hpp"

namespace herdless::proxy {

// Runs a flight to its end, as a task of its own that no client's leaving can stop. With `begun`, it goes on
// with that fetch, whose head the fill has taken already.
void start_flight(Worker& worker, std::shared_ptr<const Site> site, cache::Fill fill,
                  std::weak_ptr<Handover> cause, std::unique_ptr<Fetch> begun = nullptr);

}  // namespace herdless::proxy
