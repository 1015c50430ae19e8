#pragma once

#include "cache/job_thread.hpp"
#include "cache/store/store.hpp"

namespace herdless::cache {

// Evicts, drops what has expired and returns free heap, on a thread of its own. It starts a little short of
// the budget, so that a fill seldom has to wait for it. Thread-safe.
class Evictor {
 public:
  // From now on, the store's growth is its business. It must be made before other threads use the store.
  explicit Evictor(Store& store) : store_(store) {
    store.on_growth([this] { return keep_headroom(); });
  }

  // `done` is called on the evictor's thread.
  void make_room(std::function<void()> done) {
    thread_.add([this, done = std::move(done)] { evict(), done(); });
  }

  void sweep(Time now) {
    thread_.add([this, now] { store_.sweep(now), evict(); });
  }

 private:
  size_t headroom() const { return store_.memory().limit() / 256; }

  void evict() { is_all_in_use_ = !store_.has_room_for(headroom()) && !store_.evict(2 * headroom()); }

  bool keep_headroom() {
    if (store_.has_room_for(headroom())) return true;
    if (!is_due_.exchange(true)) thread_.add([this] { is_due_ = false, evict(); });
    return !is_all_in_use_ || !store_.memory().exceeded();
  }

  Store& store_;
  std::atomic<bool> is_due_{false};
  std::atomic<bool> is_all_in_use_{false};
  JobThread thread_;
};

}  // namespace herdless::cache
