#include <malloc.h>

#include <algorithm>

#include "cache/body_file.hpp"
#include "cache/store.hpp"

// The part of Store that keeps it within its budget.
namespace herdless::cache {
namespace {

constexpr size_t pages_compared = 32;

}  // namespace

bool Store::make_room() {
  const size_t holes = heap_holes();
  while (memory_.used() + holes > memory_.limit()) {
    const auto key = choose_victim();
    if (!key) return !memory_.exceeded();
    Slot slot(*this, *key);
    if (slot.page() == nullptr) continue;
    evictions_ += slot.page()->entries().size();
    popularity_.count_eviction(slot.hash_, slot.page()->standing);
    slot.edit().drop_all_but_flights();
  }
  return_free_heap();
  return true;
}

// The least worth among the next pages under a hand that goes round all the tables. Their order is that
// of a hash, so they are a fair sample, and no queue has to be kept in order.
std::optional<std::string> Store::choose_victim() {
  const std::lock_guard hand_lock(hand_.mutex);
  std::optional<std::string> victim;
  double least = 0;
  size_t compared = 0;
  for (size_t visited = 0; visited <= shard_count; ++visited) {
    Shard& shard = shards_[hand_.shard];
    const std::lock_guard lock(shard.mutex);
    for (; hand_.bucket < shard.pages.bucket_count(); ++hand_.bucket) {
      if (compared >= pages_compared) return victim;
      for (const Page* page = shard.pages.bucket(hand_.bucket); page != nullptr;
           page = page->next_in_bucket.get()) {
        if (!page->is_evictable()) continue;
        ++compared;
        if (victim && page->standing.worth() >= least) continue;
        victim = page->key();
        least = page->standing.worth();
      }
    }
    shard.pages.shrink_if_sparse();
    hand_.shard = (hand_.shard + 1) % shard_count;
    hand_.bucket = 0;
  }
  return victim;
}

size_t Store::heap_bytes() const {
  const size_t used = memory_.used();
  return used - std::min(used, BodyFile::instance().held.load());
}

// Freed heap cannot be returned while live pages are scattered through it, so part of it counts as used.
size_t Store::heap_holes() {
  const size_t on_heap = heap_bytes();
  const size_t known = heap_extent_.load(std::memory_order_relaxed);
  const size_t extent = std::clamp(std::min(known, memory_.limit()), on_heap, 8 * on_heap);
  if (extent != known) heap_extent_.store(extent, std::memory_order_relaxed);
  return std::min(extent - on_heap, on_heap) / 2;
}

// Heap that small pages leave behind would stay resident beside the large bodies that replace them.
void Store::return_free_heap() {
  const size_t on_heap = heap_bytes();
  const size_t peak = heap_peak_.load(std::memory_order_relaxed);
  const bool has_shrunk = on_heap + std::max(size_t{4} << 20U, memory_.limit() / 16) < peak;
  if (on_heap > peak || has_shrunk) heap_peak_.store(on_heap, std::memory_order_relaxed);
  if (has_shrunk) malloc_trim(0);
}

}  // namespace herdless::cache
