#include "cache/store.hpp"

#include <algorithm>

#include <malloc.h>

#include "cache/body_file.hpp"

namespace herdless::cache {

Store::Store(const Settings& settings) : memory_(settings.max_memory) {
  set_settings(settings);
  BodyFile::instance();  // opened now, while there are descriptors to be had
}

void Store::set_settings(const Settings& settings) {
  max_object_ = settings.max_object;
  max_variants_ = settings.max_variants;
  max_waiters_ = settings.max_waiters;
  memory_.set_limit(settings.max_memory);
  make_room();
}

bool Store::make_room() {
  const size_t holes = heap_holes();
  while (memory_.used() + holes > memory_.limit()) {
    const auto key = eviction_.take_victim();
    if (!key) return !memory_.exceeded();
    Slot slot(*this, *key);
    if (slot.page() == nullptr) continue;
    evictions_ += slot.page()->entries().size();
    slot.edit().drop_all_but_flights();
  }
  return_free_heap();
  return true;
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

std::vector<EntryPtr> Store::entries_of(std::string_view key) {
  const Slot slot(*this, key);
  return slot.page() != nullptr ? slot.page()->entries() : std::vector<EntryPtr>();
}

void Store::count_removal(size_t shard) {
  const std::lock_guard lock(shards_[shard].mutex);
  ++shards_[shard].removals;
}

void Store::for_each_in_shard(size_t index, const std::function<void(Slot&)>& visit) {
  Shard& shard = shards_[index];
  std::vector<EntryPtr> replaced;  // freed once the lock is released
  const std::lock_guard lock(shard.mutex);
  for (auto next = shard.pages.begin(); next != shard.pages.end();) {
    Slot slot(*this, shard, *(next++)->second);
    visit(slot);
    replaced.insert(replaced.end(), slot.entries_before_.begin(), slot.entries_before_.end());
  }
}

void Store::sweep(Time now) {
  for_each_in_shard(next_sweep_++ % shard_count, [&](Slot& slot) { slot.edit().drop_expired(now); });
  return_free_heap();
}

Store::Slot::Slot(Store& store, std::string_view key)
    : store_(store), shard_(store.shard_of(key)), key_(key), lock_(shard_.mutex) {
  const auto found = shard_.pages.find(key);
  if (found != shard_.pages.end()) page_ = found->second.get();
}

Store::Slot::~Slot() {
  if (!edited_) return;
  store_.entries_ += page_->entries().size() - entries_before_.size();
  store_.flights_ += page_->flight_count() - flights_before_;
  if (page_->is_evictable()) {
    store_.eviction_.add(*page_);
  } else {
    store_.eviction_.remove(*page_);
  }
  if (!page_->settle()) shard_.pages.erase(shard_.pages.find(page_->key()));
}

Page& Store::Slot::edit() {
  if (page_ == nullptr) {
    auto page = std::make_unique<Page>(store_.memory_, key_);
    page_ = page.get();
    shard_.pages.emplace(page_->key(), std::move(page));
  }
  if (!std::exchange(edited_, true)) {
    entries_before_ = page_->entries();
    flights_before_ = page_->flight_count();
  }
  return *page_;
}

void Store::Slot::mark_visited() {
  // Reading first keeps a hot page's cache line shared between cores.
  if (!page_->visited.load(std::memory_order_relaxed)) page_->visited.store(true, std::memory_order_relaxed);
}

}  // namespace herdless::cache
