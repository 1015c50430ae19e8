#pragma once

#include "cache/job_thread.hpp"
#include "cache/store/store.hpp"

namespace herdless::cache {

// Evicts, drops what has expired and returns free heap, on threads of its own. It starts a little short of
// the budget, so that a fill seldom has to wait for it. Thread-safe.
class Evictor {
 public:
  // It takes over eviction from the store. It must be made before other threads use the store.
  explicit Evictor(Store& store, size_t workers = 1);

  // From now on, pages also make room for memory that nothing counts, such as OpenSSL's and nghttp2's.
  // Each of the open connections is allowed some. Call it only if the process holds nothing but herdless.
  void limit_resident_set(const std::atomic<size_t>& connections) { connections_ = &connections; }

  // `done` is called on one of the evictor's threads.
  void make_room(std::function<void()> done) {
    threads_[turn_++ % threads_.size()].add([this, done = std::move(done)] { evict(), done(); });
  }

  void sweep(Time now) {
    // Memory that was in use at the last trim may be free by now, so a heap past its allowance is trimmed
    // again.
    least_slack_ = std::min<int64_t>(least_slack_, int64_t(part::overhead(store_.memory().limit())));
    threads_.front().add([this, now] { store_.sweep(now), evict(); });
  }

 private:
  size_t headroom() const { return part::headroom(store_.memory().limit()); }
  void evict();
  bool keep_headroom();
  int64_t trim_heap_if_due();

  Store& store_;
  std::atomic<const std::atomic<size_t>*> connections_{nullptr};
  // The lowest surplus of resident memory over what the pages need, since the last trim.
  std::atomic<int64_t> least_slack_{INT64_MAX};
  std::atomic<bool> is_due_{false};
  std::atomic<bool> is_all_in_use_{false};
  std::atomic<size_t> turn_{0};
  std::vector<JobThread> threads_;  // all but the first work only while fills are waiting
};

}  // namespace herdless::cache
