#pragma once

#include <vector>

#include "cache/compress/compressor.hpp"
#include "cache/purge/purger.hpp"
#include "cache/store/evictor.hpp"
#include "proxy/slice/downloads.hpp"
#include "tier/disk/disk.hpp"
#include "tier/tier.hpp"

namespace herdless::proxy {

// The process's pages, and what looks after them. All workers share it.
struct Storage {
  explicit Storage(const cache::Settings& settings, size_t workers = 1)
      : store(settings), evictor(store, workers) {}

  // Waits, for a bounded time, until every tier has the purges up to that number.
  Task<tier::Receipt> confirm_purges(net::Loop& loop, uint64_t number) const {
    tier::Receipt worst;
    for (tier::Tier* each : tiers) {
      const tier::Receipt receipt = co_await each->confirm_purges(loop, number);
      if (!receipt.delay.empty()) worst.delay = receipt.delay;
      if (!receipt.danger.empty()) worst.danger = receipt.danger;
      worst.entries_on_disk += receipt.entries_on_disk;
      worst.entries_elsewhere += receipt.entries_elsewhere;
    }
    co_return worst;
  }

  // So that fills cannot outrun the evictor.
  Task<> wait_for_room(net::Loop& loop) {
    if (store.has_room_for(0)) co_return;
    net::Event evicted(loop);
    evictor.make_room(evicted.notifier());
    co_await evicted.wait(net::never);
  }

  cache::Store store;
  cache::Evictor evictor;
  cache::Compressor compressor{store};
  Downloads downloads;
  std::vector<tier::Tier*>
      tiers;                   // in the order in which a flight asks them; fixed before any purge or flight
  disk::Disk* disk = nullptr;  // one of them, if there is one
  cache::Purger purger{store, [this](bool is_own) {
                         for (tier::Tier* tier : tiers) tier->follow_purges(is_own);
                       }};
};

}  // namespace herdless::proxy
