#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <memory>

namespace herdless::disk {

// Remembers roughly the last so many hashes. Thread-safe, without a lock: a race can only forget one.
class RecentHashes {
 public:
  // The table takes memory only as it is used.
  explicit RecentHashes(size_t most) : size_(std::bit_ceil(most)) {
    if (!marks_) throw std::bad_alloc();
  }

  // Adds the hash, and says whether it was among roughly the last `horizon` already.
  bool has_seen(uint64_t hash, size_t horizon) {
    const auto mark = static_cast<uint32_t>(hash >> 32U) | 1U;
    const size_t index = hash & (std::min(std::bit_ceil(horizon), size_) - 1);
    return std::atomic_ref(marks_.get()[index]).exchange(mark, std::memory_order_relaxed) == mark;
  }

 private:
  size_t size_;
  std::unique_ptr<uint32_t, void (*)(void*)> marks_{
      static_cast<uint32_t*>(std::calloc(size_, sizeof(uint32_t))), std::free};
};

}  // namespace herdless::disk
