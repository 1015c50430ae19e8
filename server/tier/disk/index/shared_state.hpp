#pragma once

#include "cache/budget/parts.hpp"
#include "cache/store/store.hpp"
#include "tier/disk/index/memory_index.hpp"
#include "tier/disk/index/pending_purges.hpp"
#include "tier/disk/index/segment.hpp"
#include "tier/disk/index/timeline.hpp"
#include "tier/disk/index/work_queue.hpp"
#include "tier/disk/settings.hpp"

namespace herdless::disk {

enum class State { opening, open, off };

// Any thread may add to these, and a copy has their values at that moment.
struct Counts {
  struct Count : std::atomic<uint64_t> {
    Count() : atomic(0) {}
    Count(const Count& other) : atomic(other.load()) {}
  };
  Count hits, written_bytes, evictions, skipped, failures, saves;
};

// What the writer's thread shares with the threads that use the tier. Thread-safe.
struct SharedState {
  SharedState(Plan chosen, cache::Store& backed, Clocks clocks)
      : plan(std::move(chosen)), store(backed), timeline(std::move(clocks)) {}

  // The copy's times after all purges so far. Null means that it has been removed, replaced or moved.
  std::optional<policy::Freshness> current_times(std::string_view key, const cache::Answer& answer,
                                                 const policy::Freshness& times, Position position) const;
  bool is_in_memory(std::string_view key, CopyId id) const;
  // Makes sure that the copy is not served again, not even after a restart.
  void discard(CopyId id);
  void set_state(State next);
  // Waits, for a bounded time, while the index is being loaded.
  Task<> await_index(net::Loop& loop, Duration timeout);

  size_t max_memory() const { return store.memory().limit(); }
  size_t max_size() const {
    return std::max(plan.fixed_size,
                    static_cast<size_t>(plan.size_per_memory * static_cast<double>(max_memory())));
  }
  size_t unwritten_bytes() const { return store.memory().transit().used(cache::Purpose::tier_write); }
  // While the writer is behind, whoever would give it more to write waits a little.
  size_t usual_unwritten_bytes() const { return cache::part::disk_backlog(max_memory()); }
  bool is_behind() const { return unwritten_bytes() > usual_unwritten_bytes(); }

  const Plan plan;
  cache::Store& store;
  Timeline timeline;
  MemoryIndex index;
  Segments segments;
  PendingPurges pending_purges;
  WorkQueue queue;
  std::atomic<State> state{State::opening};
  std::atomic<Time> opening_since{Time::max()};  // on the real clock; only the first opening sets it
  std::atomic<Time> behind_since{};              // on the real clock; it counts only while is_behind()
  std::atomic<bool> is_importing{false};         // this happens once, so requests wait longer for it
  // The purges of the store's log up to this number have been applied to every copy, or are pending. Every
  // copy is older than the later purges.
  std::atomic<uint64_t> purges_taken{0};
  std::atomic<bool> is_full{false};  // a new page would push another out
  std::atomic<uint64_t> bytes{0};    // of all the files
  Counts counts;

 private:
  std::mutex mutex_;  // guards the next
  std::vector<std::function<void()>> awaiting_index_;
};

}  // namespace herdless::disk
