#pragma once

#include "cache/job_thread.hpp"
#include "cache/store/heap_trimmer.hpp"
#include "cache/store/store.hpp"

namespace herdless::cache {

// Evicts, drops what has expired and returns free heap, on threads of its own. It starts a little short of
// the budget, so that a fill seldom has to wait for it. Thread-safe.
class Evictor {
 public:
  // It takes over eviction from the store. It must be made before other threads use the store.
  explicit Evictor(Store& store, size_t workers = 1)
      : store_(store), threads_(1 + workers / workers_for_a_thread) {
    store.on_growth([this] { return keep_headroom(); });
  }

  // `done` is called on one of the evictor's threads.
  void make_room(std::function<void()> done) {
    threads_[turn_++ % threads_.size()].add([this, done = std::move(done)] { evict(), done(); });
  }

  void sweep(Time now) {
    threads_.front().add([this, now] { store_.sweep(now), evict(); });
  }

 private:
  // An eviction takes about a tenth of the time of a miss.
  static constexpr size_t workers_for_a_thread = 8;

  size_t headroom() const { return part::headroom(store_.memory().limit()); }

  void evict() {
    PageHeap::instance().measure();
    is_all_in_use_ = !store_.has_room_for(headroom()) && !store_.evict(2 * headroom());
    trimmer_.trim_if_due(store_.heap_needed(), store_.memory().limit());
  }

  bool keep_headroom() {
    if (store_.has_room_for(headroom())) return true;
    if (!is_due_.exchange(true)) threads_.front().add([this] { is_due_ = false, evict(); });
    return !is_all_in_use_ || !store_.memory().exceeded();
  }

  Store& store_;
  HeapTrimmer trimmer_;
  std::atomic<bool> is_due_{false};
  std::atomic<bool> is_all_in_use_{false};
  std::atomic<size_t> turn_{0};
  std::vector<JobThread> threads_;  // all but the first work only while fills are waiting
};

}  // namespace herdless::cache
