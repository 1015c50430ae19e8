#pragma once

#include "cache/job_thread.hpp"
#include "cache/store/store.hpp"

namespace herdless::cache {

// Gives entries their compressed forms, on a thread of its own. Thread-safe.
class Compressor {
 public:
  explicit Compressor(Store& store) : store_(store) {}

  // Never waits. With a long queue it does nothing, and a later hit asks again.
  void ask_for_forms(const Entry& entry) {
    if (entry.lacks_forms() && !is_full() && entry.claim_forms()) enqueue(entry, &Compressor::make_forms);
  }
  // For an entry with a layout. A small one has its runs deflated at once.
  void ask_for_deflated(const Entry& entry);
  // What is queued cannot be evicted.
  bool is_full() const {
    return queued_bytes_.load(std::memory_order_relaxed) > store_.memory().limit() / 16;
  }
  uint64_t compressed() const { return compressed_.load(); }

 private:
  void enqueue(const Entry& entry, void (Compressor::*job)(const Entry&));

  void make_forms(const Entry& entry);
  void make_deflated(const Entry& entry);

  Store& store_;
  std::atomic<size_t> queued_bytes_{0};
  std::atomic<uint64_t> compressed_{0};
  JobThread thread_;
};

}  // namespace herdless::cache
