#pragma once

#include "cache/store/store.hpp"
#include "tier/disk/index/memory_index.hpp"
#include "tier/disk/index/pending_purges.hpp"
#include "tier/disk/index/segment.hpp"
#include "tier/disk/index/timeline.hpp"
#include "tier/disk/settings.hpp"

namespace herdless::disk {

// What the writer's thread shares with the threads that read from the disk. Thread-safe.
struct SharedState {
  enum class State { opening, open, off };

  SharedState(Plan chosen, cache::Store& backed) : plan(std::move(chosen)), store(backed) {}

  // The copy's times after all purges so far. Null means that it has been removed, replaced or moved.
  std::optional<policy::Freshness> current_times(std::string_view key, const cache::Answer& answer,
                                                 const policy::Freshness& times, Position position) const;
  // A tier that follows max_memory also needs room for the copies that were replaced since the last save.
  size_t max_size() const {
    return plan.max_size > 0 ? plan.max_size : std::max(store.memory().limit() / 2 * 3, size_t{4} << 20U);
  }
  size_t unwritten_bytes() const { return store.memory().transit().used(cache::Purpose::tier_write); }
  // While the writer is behind, whoever would give it more to write waits a little.
  size_t usual_unwritten_bytes() const { return store.memory().limit() / 32; }
  bool is_behind() const { return unwritten_bytes() > usual_unwritten_bytes(); }

  const Plan plan;
  cache::Store& store;
  Timeline timeline;
  MemoryIndex index;
  Segments segments;
  PendingPurges pending_purges;
  std::atomic<State> state{State::opening};
  std::atomic<Time> opening_since{Time::max()};  // on the real clock; only the first opening sets it
  std::atomic<Time> behind_since{};              // on the real clock; it counts only while is_behind()
  std::atomic<bool> is_migrating{false};         // this happens once, so requests wait longer for it
  // The purges of the store's log up to this number have been applied to every copy, or are pending. Every
  // copy is older than the later purges.
  std::atomic<uint64_t> purges_taken{0};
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
