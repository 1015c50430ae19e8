#pragma once

#include "cache/compress/compressor.hpp"
#include "cache/purge/purger.hpp"
#include "cache/store/evictor.hpp"
#include "tier/tier.hpp"

namespace herdless::proxy {

// The process's pages, and the threads and tiers that maintain them. All workers share it.
struct Storage {
  explicit Storage(const cache::Settings& settings, size_t workers = 1)
      : store(settings), evictor(store, workers) {}

  // A fill waits here while memory is over its limit, so that it cannot outrun the evictor.
  Task<> wait_for_room(net::Loop& loop) {
    if (store.has_room_for(0)) co_return;
    net::Event evicted(loop);
    evictor.make_room(evicted.notifier());
    co_await evicted.wait(net::never);
  }

  cache::Store store;
  cache::Evictor evictor;
  cache::Compressor compressor{store};
  tier::Tiers tiers;
  cache::Purger purger{store, [this](bool is_own) {
                         for (tier::Tier* tier : tiers) tier->follow_purges(is_own);
                       }};
};

}  // namespace herdless::proxy
