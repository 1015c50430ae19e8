#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "cache/budget/parts.hpp"
#include "cache/budget/transit.hpp"

namespace herdless::cache {

// The bytes in use, against `max_memory`. It outlives everything that is charged to it.
class Memory {
 public:
  explicit Memory(size_t limit) { set_limit(limit); }

  size_t used() const { return used_.load(std::memory_order_relaxed); }
  size_t limit() const { return limit_.load(std::memory_order_relaxed); }
  void set_limit(size_t limit) {
    limit_.store(limit, std::memory_order_relaxed);
    transit_.set_limit(part::transit(limit));
  }
  Transit& transit() { return transit_; }

  bool exceeded() const { return used() > limit(); }

  // The stored bodies that slow readers hold, which evicting would not free. They are no further bytes, and
  // so take nothing from the transit share.
  size_t pinned() const { return pinned_.load(std::memory_order_relaxed); }
  bool has_too_much_pinned() const { return pinned() >= part::pinned(limit()); }

  // Objects that are too numerous to carry a Charge each call this directly.
  void recount(size_t before, size_t after) {
    // Unsigned arithmetic wraps, so this also subtracts.
    if (before != after) used_.fetch_add(after - before, std::memory_order_relaxed);
  }

 private:
  friend class Pin;

  std::atomic<size_t> used_{0};
  std::atomic<size_t> pinned_{0};
  std::atomic<size_t> limit_{0};
  Transit transit_{this};
};

// Counts an object for as long as it exists, wherever it is held: in the cache, a fill or a send.
class Charge {
 public:
  explicit Charge(Memory& memory, size_t bytes = 0) : memory_(memory) { set(bytes); }
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() { set(0); }

  size_t bytes() const { return bytes_; }
  void set(size_t bytes) { memory_.recount(std::exchange(bytes_, bytes), bytes); }

 private:
  Memory& memory_;
  size_t bytes_ = 0;
};

// What the allocator really takes for a block: a size word, and rounding to 16.
constexpr size_t heap_size(size_t bytes) {
  return bytes == 0 ? 0 : std::max<size_t>((bytes + 8 + 15) / 16 * 16, 32);
}

inline size_t heap_size(const std::string& text) {
  return text.capacity() > std::string().capacity() ? heap_size(text.capacity() + 1) : 0;
}

template <typename Item>
size_t heap_size(const std::vector<Item>& items) {
  return heap_size(items.capacity() * sizeof(Item));
}

// An object made by make_shared, with its two counts.
template <typename Object>
constexpr size_t shared_size = heap_size(sizeof(Object) + 16);

}  // namespace herdless::cache
