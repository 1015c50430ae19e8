#include "cache/store/store.hpp"

#include <algorithm>
#include "cache/object/body_file.hpp"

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

std::vector<EntryPtr> Store::entries_of(std::string_view key) {
  const Slot slot(*this, key);
  if (slot.page() == nullptr) return {};
  return {slot.page()->entries().begin(), slot.page()->entries().end()};
}

void Store::count_removal(size_t shard) {
  const std::lock_guard lock(shards_[shard].mutex);
  ++shards_[shard].removals;
}

void Store::for_each_in_shard(size_t index, const std::function<void(Slot&)>& visit) {
  Shard& shard = shards_[index];
  std::vector<EntryPtr> replaced;  // freed once the lock is released
  const std::lock_guard lock(shard.mutex);
  for (size_t bucket = 0; bucket < shard.pages.bucket_count(); ++bucket) {
    for (Page* next = shard.pages.bucket(bucket); next != nullptr;) {
      Slot slot(*this, shard, *std::exchange(next, next->next_in_bucket.get()));
      visit(slot);
      replaced.insert(replaced.end(), slot.entries_before_.begin(), slot.entries_before_.end());
    }
  }
  shard.pages.shrink_if_sparse();
}

void Store::sweep(Time now) {
  for_each_in_shard(next_sweep_++ % shard_count, [&](Slot& slot) { slot.edit().drop_expired(now); });
  return_free_heap();
}

Store::Slot::Slot(Store& store, std::string_view key)
    : store_(store),
      key_(key),
      hash_(hash_of(key)),
      shard_(store.shard_of(hash_)),
      lock_(shard_.mutex),
      page_(shard_.pages.find(key, hash_)) {}

Store::Slot::~Slot() {
  if (!edited_) return;
  store_.entries_ += page_->entries().size() - entries_before_.size();
  store_.flights_ += page_->flight_count() - flights_before_;
  if (!entries_before_.empty() && !std::ranges::equal(entries_before_, page_->entries())) ++shard_.version;
  const bool stays = page_->settle();
  store_.memory_.recount(footprint_before_, stays ? page_->footprint() : 0);
  if (stays) return;
  shard_.pages.erase(*page_);
  --store_.pages_;
}

Page& Store::Slot::edit() {
  if (edited_) return *page_;
  if (page_ == nullptr) {
    page_ = &shard_.pages.add(key_);
    page_->standing = store_.popularity_.welcome(hash_);
    ++store_.pages_;
  } else {
    entries_before_.assign(page_->entries().begin(), page_->entries().end());
    flights_before_ = page_->flight_count();
    footprint_before_ = page_->footprint();
  }
  edited_ = true;
  return *page_;
}

bool Store::Slot::count_request() {
  return store_.popularity_.count_request(page_->standing);
}

}  // namespace herdless::cache
