#pragma once

#include "cache/flight/fill.hpp"
#include "fleet/lease.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

// Before a flight goes to the origin: takes the page from the fleet, waits for another node's render, or
// takes the lease. True if this node is to render; otherwise the flight has ended.
Task<bool> consult_fleet(Worker& worker, cache::Fill& fill, fleet::Lease& lease);

// Once the flight is out of the table: publishes its entry, or releases the other nodes.
void tell_fleet(Worker& worker, const cache::Fill& fill, fleet::Lease& lease);

}  // namespace herdless::proxy
