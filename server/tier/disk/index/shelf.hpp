#pragma once

#include "cache/store/store.hpp"
#include "tier/disk/index/directory.hpp"
#include "tier/disk/index/lingering.hpp"
#include "tier/disk/index/segment.hpp"
#include "tier/disk/index/timeline.hpp"
#include "tier/disk/settings.hpp"

namespace herdless::disk {

// What the writer of a folder shares with those who read from it. Thread-safe.
struct Shelf {
  enum class State { opening, open, off };

  Shelf(Settings chosen, cache::Store& mirrored) : settings(std::move(chosen)), store(mirrored) {}

  // The copy's times after all purges so far. Nothing if it has been removed, replaced or moved.
  std::optional<policy::Freshness> current_times(std::string_view key, const cache::Answer& answer,
                                                 policy::Freshness times, Place place) const;
  // A snapshot needs room for what was replaced since the last save, too.
  size_t max_size() const {
    return settings.is_snapshot() ? std::max(store.memory().limit() / 2 * 3, size_t{4} << 20U)
                                  : settings.max_size;
  }
  // What waits to be written cannot be evicted.
  size_t most_unwritten_bytes() const { return store.memory().limit() / 8; }
  bool is_behind() const { return directory.unwritten_bytes() > most_unwritten_bytes() / 4; }

  const Settings settings;
  cache::Store& store;
  Timeline timeline;
  Directory directory{store.memory()};
  Segments segments;
  Lingering lingering;
  std::atomic<State> state{State::opening};
  std::atomic<Time> opening_since{Time::max()};  // on the real clock, and only for the first time
  std::atomic<bool> is_migrating{false};         // which happens once, and is worth a longer wait
  // In the store's log. Every copy has met those up to here, or they are lingering; and is older than the
  // rest.
  std::atomic<uint64_t> purges_met{0};
  std::atomic<bool> is_full{false};  // a new page would push another out

  struct {
    std::atomic<uint64_t> bytes{0};
    std::atomic<uint64_t> hits{0};
    std::atomic<uint64_t> written_bytes{0};
    std::atomic<uint64_t> evictions{0};
    std::atomic<uint64_t> skipped{0};
    std::atomic<uint64_t> failures{0};
    std::atomic<uint64_t> saves{0};
  } counts;
};

}  // namespace herdless::disk
