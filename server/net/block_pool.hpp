#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <new>
#include <utility>

namespace herdless::net {

// Keeps the small blocks that one thread has freed, for their next use. Unless it is open, it is malloc.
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
    const size_t shelf = shelf_for(size);
    if (shelf < shelves_.size() && shelves_[shelf] != nullptr) {
      held_ -= size_on(shelf);
      return std::exchange(shelves_[shelf], shelves_[shelf]->next);
    }
    void* block = std::malloc(shelf < shelves_.size() ? size_on(shelf) : size);
    return block != nullptr ? block : throw std::bad_alloc();
  }

  // `size` is what was asked for.
  void give_back(void* block, size_t size) {
    const size_t shelf = shelf_for(size);
    if (shelf >= shelves_.size() || budget_ == 0) return std::free(block);
    // Starting afresh clears out the sizes that are no longer in use.
    if (held_ > budget_) free_all();
    held_ += size_on(shelf);
    shelves_[shelf] = new (block) Spare{shelves_[shelf]};
  }

 private:
  struct Spare {
    Spare* next;
  };

  // The sizes that glibc's malloc gives: 24, 40, 56 and so on.
  static size_t size_on(size_t shelf) {
    return 24 + 16 * shelf;
  }
  static size_t shelf_for(size_t size) {
    return (std::max<size_t>(size, 9) - 9) / 16;
  }

  void free_all() {
    for (Spare*& first : shelves_) {
      while (first != nullptr) std::free(std::exchange(first, first->next));
    }
    held_ = 0;
  }

  std::array<Spare*, 256> shelves_{};
  size_t held_ = 0;
  size_t budget_ = 0;
};

}  // namespace herdless::net
