#pragma once

#include "cache/purge/sweep.hpp"

namespace herdless::test {

// Does a whole sweep at once, and returns the number of entries that it met.
inline size_t purge_at_once(cache::Store& store, const cache::Purge& order, Time now) {
  cache::Sweep sweep(store, order, now);
  while (!sweep.step()) {
  }
  return sweep.entries();
}

}  // namespace herdless::test
