#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>
#include <utility>

namespace herdless::net {

// Keeps the small blocks that one thread has freed, for their next use. A pool that is not open just calls
// malloc and free.
class BlockPool {
 public:
  static BlockPool& of_this_thread() {
    thread_local constinit BlockPool pool;
    return pool;
  }

  void open() {
#ifndef HERDLESS_CHECKS_ADDRESSES  // which would not see the use of a freed block
    budget_ = size_t{1} << 20U;
#endif
  }
  void close() {
    budget_ = 0;
    free_all();
  }

  void* take(size_t size) {
    const size_t list = list_for(size);
    if (list < free_lists_.size() && free_lists_[list] != nullptr) {
      held_ -= block_size(list);
      // The next block has often left the processor's cache, and its link is read when it is taken.
      __builtin_prefetch(free_lists_[list]->next, 1);
      return std::exchange(free_lists_[list], free_lists_[list]->next);
    }
    void* block = std::malloc(list < free_lists_.size() ? block_size(list) : size);
    return block != nullptr ? block : throw std::bad_alloc();
  }

  // `size` must be the size that take() was given.
  void give_back(void* block, size_t size) {
    const size_t list = list_for(size);
    if (list >= free_lists_.size() || budget_ == 0) return std::free(block);
    // Starting afresh clears out the sizes that are no longer in use.
    if (held_ > budget_) free_all();
    held_ += block_size(list);
    free_lists_[list] = new (block) Spare{free_lists_[list]};
  }

 private:
  struct Spare {
    Spare* next;
  };

  // These are the sizes that glibc's malloc gives: 24, 40, 56 and so on.
  static size_t block_size(size_t list) {
    return 24 + 16 * list;
  }
  static size_t list_for(size_t size) {
    return (std::max<size_t>(size, 9) - 9) / 16;
  }

  void free_all() {
    for (Spare*& first : free_lists_) {
      while (first != nullptr) std::free(std::exchange(first, first->next));
    }
    held_ = 0;
  }

  std::array<Spare*, 256> free_lists_{};
  size_t held_ = 0;
  size_t budget_ = 0;
};

}  // namespace herdless::net
