#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

namespace herdless::cache {

// The allocator for stored pages. malloc gives each thread a heap that no other can use, so each worker would
// keep as much as it ever held of the cache. Here every thread fills all the parts in turn. Thread-safe.
class PageHeap {
 public:
  static PageHeap& instance();

  PageHeap();
  ~PageHeap();

  // It takes heap_size(size) bytes, and is aligned to 16.
  void* take(size_t size);
  void give_back(void* block);
  // Returns the free pages of memory to the system.
  void trim();
  // The resident bytes in holes that are smaller than the blocks lately asked for, as last measured.
  size_t unusable_bytes() const { return unusable_bytes_.load(std::memory_order_relaxed); }
  void measure();

 private:
  class Part;

  std::vector<Part> parts_;
  std::atomic<size_t> unusable_bytes_{0};
};

}  // namespace herdless::cache
