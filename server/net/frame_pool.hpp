#pragma once

#include <array>
#include <cstddef>
#include <new>
#include <utility>

namespace herdless::net {

// Keeps one thread's coroutine frames for their next use, so that a request allocates none.
class FramePool {
 public:
  static FramePool& of_this_thread() {
    thread_local FramePool pool;
    return pool;
  }

  FramePool(const FramePool&) = delete;
  FramePool& operator=(const FramePool&) = delete;
  ~FramePool() {
    for (Shelf& shelf : shelves_) {
      while (shelf.first != nullptr) ::operator delete(std::exchange(shelf.first, shelf.first->next));
    }
  }

  void* take(size_t size) {
    const size_t index = shelf_for(size);
    if (index >= shelves_.size() || shelves_[index].first == nullptr) return ::operator new(index* step);
    Shelf& shelf = shelves_[index];
    --shelf.count;
    return std::exchange(shelf.first, shelf.first->next);
  }

  void give_back(void* frame, size_t size) {
    const size_t index = shelf_for(size);
    if (index >= shelves_.size() || shelves_[index].count == most_kept) return ::operator delete(frame);
    Shelf& shelf = shelves_[index];
    ++shelf.count;
    shelf.first = new (frame) Spare{shelf.first};
  }

 private:
  static constexpr size_t step = 64;
#ifdef __SANITIZE_ADDRESS__
  static constexpr size_t most_kept = 0;  // or the use of a dead frame would go unseen
#else
  static constexpr size_t most_kept = 64;
#endif
  struct Spare {
    Spare* next;
  };
  struct Shelf {
    Spare* first = nullptr;
    size_t count = 0;
  };

  FramePool() = default;
  static size_t shelf_for(size_t size) {
    return (size + step - 1) / step;
  }

  std::array<Shelf, 64> shelves_;
};

}  // namespace herdless::net
