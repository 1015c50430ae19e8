#include <algorithm>
#include <cmath>
#include <thread>

#include "cache/object/body_file.hpp"
#include "cache/store/store.hpp"

// The part of Store that keeps it within its budget.
namespace herdless::cache {
namespace {

// Each of a stored page's three allocations may keep 4 KiB resident.
constexpr size_t pinned_by_a_page = size_t{3} * 4096;
constexpr size_t negligible_holes = size_t{512} << 10U;
constexpr size_t buckets_read_ahead = 24;

void read_ahead(const Page* page) {
  if (page == nullptr) return;
  __builtin_prefetch(page);
  __builtin_prefetch(page + 1);
}

// A sample picks the page to evict from among those that are added to it.
class Sample {
 public:
  explicit Sample(size_t usual_page_bytes) : enough_bytes_(full_size / 2 * usual_page_bytes) {}

  void add(const Page& page) {
    ++pages_;
    bytes_ += page.size();
    const bool is_newcomer = page.standing.is_newcomer();
    // A note about a URL that was asked for once saves no render.
    const double worth = is_newcomer && page.entries().empty() ? -HUGE_VAL : page.standing.worth();
    (is_newcomer ? newcomer_ : regular_).offer(page, worth);
    if (is_newcomer) newcomer_bytes_ += page.size();
  }

  size_t bytes() const { return bytes_; }
  // Where a few large pages take most of the memory, it goes on until it has met one.
  bool is_full() const { return pages_ >= largest_size || (pages_ >= full_size && bytes_ >= enough_bytes_); }

  // Pages that were asked for once may fill only a quarter of the cache, however slow they were to render.
  std::optional<std::string> victim() && {
    const bool is_crowded = newcomer_bytes_ > bytes_ / 4;
    return std::move(is_crowded || newcomer_.worth <= regular_.worth ? newcomer_.key : regular_.key);
  }

 private:
  static constexpr size_t full_size = 32;
  static constexpr size_t largest_size = 256;

  struct Least {
    void offer(const Page& page, double its_worth) {
      if (its_worth >= worth) return;
      worth = its_worth;
      key = page.key();
    }
    double worth = HUGE_VAL;
    std::optional<std::string> key;
  };

  size_t enough_bytes_;
  Least newcomer_;
  Least regular_;
  size_t pages_ = 0;
  size_t bytes_ = 0;
  size_t newcomer_bytes_ = 0;
};

}  // namespace

// This is max_memory, less the bytes that Memory does not count itself. Pages that can be evicted always keep
// a part of it. Otherwise slow readers of large bodies, which cannot be evicted, would empty the cache.
size_t Store::allowed_bytes() {
  const Transit& transit = memory_.transit();
  const size_t buffers = transit.used(Purpose::connection) + transit.used(Purpose::upload);
  const size_t limit = memory_.limit();
  const size_t estimate =
      heap_holes() + std::min(purges_.bytes(), part::purge_log(limit)) + std::min(buffers, transit.limit());
  const size_t sum = std::max(estimate, excess_.load(std::memory_order_relaxed));
  return std::max(limit - std::min(sum, limit),
                  std::min(memory_.pinned(), limit) + part::least_for_pages(limit));
}

bool Store::has_room_for(size_t bytes) {
  return memory_.used() + bytes <= allowed_bytes();
}

bool Store::evict(size_t spare) {
  // This is computed once, since each eviction adds to the holes.
  const size_t allowed = allowed_bytes();
  while (memory_.used() + spare > allowed) {
    const auto key = choose_victim();
    if (!key) return !memory_.exceeded();
    evict_page(*key);
  }
  return true;
}

// Samples the next pages under a hand that goes round all the tables. Their order is that
// of a hash, so they are a fair sample, and no queue has to be kept in order.
std::optional<std::string> Store::choose_victim() {
  // Each thread reuses the same hand, so that its memory stays with one core.
  thread_local size_t own = 0;
  for (; !hands_[own].mutex.try_lock(); own = (own + 1) % hands_.size()) std::this_thread::yield();
  Hand& hand = hands_[own];
  const std::lock_guard hand_lock(hand.mutex, std::adopt_lock);
  const size_t used = memory_.used();
  Sample sample((used - std::min(used, memory_.pinned())) / std::max<size_t>(pages_, 1));
  for (size_t visited = 0; visited <= shard_count; ++visited) {
    Shard& shard = shards_[hand.shard];
    const std::lock_guard lock(shard.mutex);
    for (; hand.bucket < shard.pages.bucket_count(); ++hand.bucket) {
      if (sample.is_full()) return std::move(sample).victim();
      // Nearly all of the time here is spent waiting for memory.
      if (const size_t ahead = hand.bucket + buckets_read_ahead; ahead < shard.pages.bucket_count()) {
        read_ahead(shard.pages.bucket(ahead));
        const Page* nearer = shard.pages.bucket(ahead - buckets_read_ahead / 2);
        if (nearer != nullptr) read_ahead(nearer->next_in_bucket.get());
      }
      for (const Page* page = shard.pages.bucket(hand.bucket); page != nullptr;
           page = page->next_in_bucket.get()) {
        if (page->is_evictable()) sample.add(*page);
      }
    }
    if (shard.walkers == 0) shard.pages.shrink_if_sparse();
    hand.shard = (hand.shard + 1) % shard_count;
    hand.bucket = 0;
  }
  // The sample has met every page that can be evicted. If they are this few, bodies in use hold the rest.
  return sample.bytes() > part::least_for_pages(memory_.limit()) ? std::move(sample).victim() : std::nullopt;
}

size_t Store::heap_bytes() const {
  const size_t used = memory_.used();
  return used - std::min(used, BodyFile::instance().held.load());
}

// Freed heap cannot be returned while live pages are scattered through it, so most of it counts as
// used. All of it would make the first few large bodies evict nearly every small page.
size_t Store::heap_holes() {
  const size_t on_heap = heap_bytes();
  const size_t known = heap_extent_.load(std::memory_order_relaxed);
  const size_t extent =
      std::clamp(std::min(known, memory_.limit()), on_heap, on_heap + pages_ * pinned_by_a_page);
  if (extent != known) heap_extent_.store(extent, std::memory_order_relaxed);
  // The heap grows past that extent when its holes are too small for the pages that come next.
  const size_t unusable =
      std::min(PageHeap::instance().unusable_bytes(), part::unusable_holes(memory_.limit()));
  return std::max((extent - on_heap) / 6 * 5, unusable > negligible_holes ? unusable : 0);
}

// The last few small pages hold few bytes but pin much, so a fall in the extent counts as well.
size_t Store::heap_needed() const {
  return (heap_bytes() + heap_extent_.load(std::memory_order_relaxed)) / 2;
}

}  // namespace herdless::cache
