#pragma once

#include <vector>

#include "cache/compress/compressor.hpp"
#include "cache/purge/purger.hpp"
#include "cache/store/evictor.hpp"
#include "tier/tier.hpp"

namespace herdless::proxy {

// The process's pages, and what looks after them. All workers share it.
struct Storage {
  explicit Storage(const cache::Settings& settings) : store(settings) {}

  cache::Store store;
  cache::Evictor evictor{store};
  cache::Compressor compressor{store};
  std::vector<tier::Tier*>
      tiers;  // in the order in which a flight asks them; fixed before any purge or flight
  cache::Purger purger{store, [this](bool is_own) {
                         for (tier::Tier* tier : tiers) tier->follow_purges(is_own);
                       }};
};

}  // namespace herdless::proxy
