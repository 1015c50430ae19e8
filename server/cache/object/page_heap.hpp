#pragma once

#include <cstddef>
#include <memory>

namespace herdless::cache {

// Where stored pages lie. malloc gives each thread a heap that no other can use, so each worker would keep as
// much as it ever held of the cache. Here every thread fills all the parts in turn. Thread-safe.
class PageHeap {
 public:
  static PageHeap& instance();

  PageHeap();
  PageHeap(const PageHeap&) = delete;
  PageHeap& operator=(const PageHeap&) = delete;
  ~PageHeap();

  // It takes heap_size(size) bytes, and is aligned to 16.
  void* take(size_t size);
  void give_back(void* block);
  // Returns the free pages of memory to the system.
  void trim();

 private:
  class Part;

  std::unique_ptr<Part[]> parts_;
};

}  // namespace herdless::cache
