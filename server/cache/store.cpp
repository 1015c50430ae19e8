#include "cache/store.hpp"

namespace herdless::cache {

bool Store::make_room() {
  while (memory_.exceeded()) {
    const auto key = eviction_.take_victim();
    if (!key) return false;
    Slot slot(*this, *key);
    if (slot.page() == nullptr) continue;
    evictions_ += slot.page()->entries().size();
    slot.edit().drop_all_but_flights();
  }
  return true;
}

void Store::invalidate(std::string_view key) {
  Slot slot(*this, key);
  slot.count_removal();
  if (slot.page() == nullptr) return;
  slot.edit().drop_all_but_flights();
  slot.edit().detach_flights();
}

void Store::for_each_in_shard(size_t index, const std::function<void(Slot&)>& visit) {
  Shard& shard = shards_[index];
  const std::lock_guard lock(shard.mutex);
  for (auto next = shard.pages.begin(); next != shard.pages.end();) {
    Slot slot(*this, shard, *(next++)->second);
    visit(slot);
  }
}

void Store::sweep(Time now) {
  for_each_in_shard(next_sweep_++ % shard_count, [&](Slot& slot) { slot.edit().drop_expired(now); });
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
