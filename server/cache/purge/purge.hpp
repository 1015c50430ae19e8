#pragma once

#include "cache/purge/order.hpp"
#include "cache/store/store.hpp"

namespace herdless::cache {

// Removes or expires the entries, and detaches every flight that could bring one of them back.
// It locks one shard at a time. Gives the number of entries.
size_t purge(Store& store, const Purge& order, Time now);

// Removes the entries that were stored under other key or privacy rules. Gives their number.
size_t drop_changed(Store& store, const policy::Routes& routes);

}  // namespace herdless::cache
