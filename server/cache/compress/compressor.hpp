#pragma once

#include "cache/job_thread.hpp"
#include "cache/store/store.hpp"

namespace herdless::cache {

// Gives entries their compressed forms, on threads of its own. It is thread-safe.
class Compressor {
 public:
  explicit Compressor(Store& store) : store_(store) {}

  // This never waits. With a long queue it does nothing, and a later hit asks again.
  void ask_for_forms(const Entry& entry);
  // The entry must have a layout. A small one has its runs deflated at once.
  void ask_for_deflated(const Entry& entry);
  // The queue is bounded, since queued entries cannot be evicted.
  bool is_full(size_t body_size) const {
    return lanes_[lane_for(body_size)].queued_bytes.load(std::memory_order_relaxed) >
           part::compression_queue(store_.memory().limit());
  }
  uint64_t compressed() const { return compressed_.load(); }

 private:
  // There is one lane for each range of sizes, so that an ordinary page never waits for one of megabytes.
  struct Lane {
    std::atomic<size_t> queued_bytes{0};
    JobThread thread;
  };

  static size_t lane_for(size_t body_size) {
    return body_size <= size_t{256} << 10U ? 0 : body_size <= size_t{2} << 20U ? 1 : 2;
  }
  void enqueue(const Entry& entry, void (Compressor::*job)(const Entry&));

  void make_forms(const Entry& entry);
  void make_deflated(const Entry& entry);

  Store& store_;
  std::atomic<uint64_t> compressed_{0};
  std::array<Lane, 3> lanes_;
};

}  // namespace herdless::cache
