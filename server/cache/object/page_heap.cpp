#include "cache/object/page_heap.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include "cache/budget/memory.hpp"

namespace herdless::cache {
namespace {

constexpr size_t heap_parts = 16;
// Small blocks have half of the parts to themselves, so that a walk over the keys touches little memory.
constexpr size_t largest_small_block = 512;
constexpr size_t parts_for_a_size = heap_parts / 2;
constexpr size_t heap_unit = 16;
constexpr size_t region_bytes = size_t{4} << 20U;
// A thread's turn at a part is long enough that the lists stay with one core, and short beside any cache.
constexpr size_t bytes_for_a_turn = size_t{64} << 10U;
constexpr double units_remembered = 4096;

// This comes before each block. Sizes are in units, and include the head.
struct BlockHead {
  BlockHead& at(size_t offset) { return this[offset * 2]; }
  BlockHead& after() { return at(units); }
  BlockHead& before() { return *(this - size_t{units_before} * 2); }
  void resize(size_t size) {
    units = size;
    after().units_before = size;
  }

  uint32_t units_before;  // 0 for a region's first
  // These change only while the block is free, so its owner may read them without the lock.
  uint32_t units : 26;
  uint32_t part : 4;
  uint32_t is_free : 1;
  uint32_t is_trimmed : 1;
};
static_assert(2 * sizeof(BlockHead) == heap_unit);

struct FreeBlock : BlockHead {
  FreeBlock* next;
  FreeBlock* previous;
};

}  // namespace

// A part hands out the smallest free block that fits, and joins neighbours as they are freed.
class alignas(64) PageHeap::Part {
 public:
  ~Part() {
    for (const std::span<char> region : regions_) munmap(region.data(), region.size());
  }

  void* take(size_t units, size_t own_number) {
    // Each block weighs as much as its size, since it is the large ones that make the heap grow.
    usual_units_ += (static_cast<double>(units) - usual_units_) *
                    std::min(1.0, static_cast<double>(units) / units_remembered);
    FreeBlock* const found = find(units);
    if (found != nullptr) unlist(*found);
    BlockHead& block = found != nullptr ? *found : add_region(units, own_number);
    if (const size_t rest = block.units - units; rest * heap_unit >= sizeof(FreeBlock)) {
      BlockHead& remainder = block.at(units) = block;
      block.resize(units);
      remainder.resize(rest);
      list(remainder);
    }
    return &block + 1;
  }

  void give_back(BlockHead* block) {
    if (block->after().is_free != 0) block->resize(block->units + unlist(block->after()).units);
    if (block->units_before != 0 && block->before().is_free != 0) {
      const size_t units = block->units;
      block = &unlist(block->before());
      block->resize(block->units + units);
    }
    block->is_trimmed = 0;
    list(*block);
  }

  void trim() {
    const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    for (FreeBlock* block : std::span(lists_).subspan(list_for(page / heap_unit))) {
      for (; block != nullptr; block = block->next) {
        if (block->is_trimmed != 0) continue;
        block->is_trimmed = 1;
        void* inside = block + 1;
        size_t size = block->units * heap_unit - sizeof(FreeBlock);
        if (std::align(page, page, inside, size) != nullptr)
          madvise(inside, size / page * page, MADV_DONTNEED);
      }
    }
  }

  // Whole pages of memory inside a hole can be trimmed, which on average leaves the size of one.
  size_t unusable_bytes() const {
    size_t bytes = 0;
    for (size_t units = 1; units < list_for(static_cast<size_t>(usual_units_)); ++units)
      bytes += list_sizes_[units] * std::min<size_t>(units * heap_unit, 4096);
    return bytes;
  }

  std::mutex mutex;

 private:
  // There is a free list for each size, and the last has all blocks from 64 KiB up.
  static constexpr size_t list_count = 4096;
  static size_t list_for(size_t units) { return std::min(units, list_count - 1); }
  static uint64_t bit_for(size_t number) { return uint64_t{1} << (number % 64); }

  FreeBlock* find(size_t units) const {
    const size_t least = list_for(units);
    size_t word = least / 64;
    uint64_t in_use = lists_in_use_[word] & ~(bit_for(least) - 1);
    while (in_use == 0 && ++word < lists_in_use_.size()) in_use = lists_in_use_[word];
    FreeBlock* block = in_use == 0 ? nullptr : lists_[word * 64 + std::countr_zero(in_use)];
    while (block != nullptr && block->units < units) block = block->next;
    return block;
  }

  void list(BlockHead& head) {
    auto& block = static_cast<FreeBlock&>(head);
    const size_t number = list_for(block.units);
    ++list_sizes_[number];
    block.is_free = 1;
    block.previous = nullptr;
    block.next = std::exchange(lists_[number], &block);
    if (block.next != nullptr) block.next->previous = &block;
    lists_in_use_[number / 64] |= bit_for(number);
  }

  BlockHead& unlist(BlockHead& head) {
    auto& block = static_cast<FreeBlock&>(head);
    const size_t number = list_for(block.units);
    --list_sizes_[number];
    block.is_free = 0;
    (block.previous != nullptr ? block.previous->next : lists_[number]) = block.next;
    if (block.next != nullptr) block.next->previous = block.previous;
    if (lists_[number] == nullptr) lists_in_use_[number / 64] &= ~bit_for(number);
    return block;
  }

  // A new region is one block, followed by a zeroed head that is never free.
  BlockHead& add_region(size_t units, size_t own_number) {
    const size_t size = std::max(region_bytes, (units + 1) * heap_unit);
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    regions_.emplace_back(static_cast<char*>(start), size);
    // One small page would keep a huge one resident.
    madvise(start, size, MADV_NOHUGEPAGE);
    BlockHead& block = static_cast<BlockHead*>(start)[1];
    block.part = own_number;
    block.is_trimmed = 1;
    block.resize(size / heap_unit - 1);
    return block;
  }

  std::array<uint64_t, list_count / 64> lists_in_use_{};
  std::array<FreeBlock*, list_count> lists_{};
  std::array<uint32_t, list_count> list_sizes_{};
  double usual_units_ = 0;  // a moving average of the sizes that were taken
  std::vector<std::span<char>> regions_;
};

PageHeap& PageHeap::instance() {
  // The heap is never destroyed, since a thread may still hold an entry at the exit.
  static PageHeap& heap = *new PageHeap();
  return heap;
}

PageHeap::PageHeap() : parts_(heap_parts) {}

PageHeap::~PageHeap() = default;

void* PageHeap::take(size_t size) {
  thread_local constinit std::array<size_t, 2> taken_by_half{};
  const size_t bytes = heap_size(size);
  const size_t half = bytes <= largest_small_block ? 0 : 1;
  size_t& taken = taken_by_half[half];
  for (size_t busy = 0;; ++busy, taken += bytes_for_a_turn) {
    const size_t number = half * parts_for_a_size + taken / bytes_for_a_turn % parts_for_a_size;
    std::unique_lock lock(parts_[number].mutex, std::try_to_lock);
    if (!lock && busy < parts_for_a_size) continue;
    if (!lock) lock.lock();
    taken += bytes;
    return parts_[number].take(bytes / heap_unit, number);
  }
}

void PageHeap::give_back(void* block) {
  BlockHead& head = static_cast<BlockHead*>(block)[-1];
  Part& part = parts_[head.part];
  const std::lock_guard lock(part.mutex);
  part.give_back(&head);
}

void PageHeap::measure() {
  size_t bytes = 0;
  for (Part& part : parts_) {
    const std::lock_guard lock(part.mutex);
    bytes += part.unusable_bytes();
  }
  unusable_bytes_.store(bytes, std::memory_order_relaxed);
}

void PageHeap::trim() {
  for (Part& part : parts_) {
    const std::lock_guard lock(part.mutex);
    part.trim();
  }
}

}  // namespace herdless::cache
