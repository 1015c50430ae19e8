#include "cache/store/store.hpp"

#include <algorithm>

#include "cache/object/body_file.hpp"
#include "http/text/text.hpp"
#include "policy/request/key.hpp"

namespace herdless::cache {

namespace {

constexpr size_t buckets_per_batch = 256;
// A disk that stays behind for longer is slow. It then loses pages, and no longer holds up the evictor.
constexpr Duration longest_wait_for_writes = 2s;
constexpr Duration longest_wait_for_writes_on_reload = 10s;
constexpr size_t least_log_bytes = size_t{4} << 20U;

}  // namespace

Store::Store(const Settings& settings) : memory_(settings.max_memory) {
  for (size_t i = 0; i < hands_.size(); ++i) hands_[i].shard = i * shard_count / hands_.size();
  set_settings(settings);
  BodyFile::instance();  // opened now, while there are descriptors to be had
}

void Store::set_settings(const Settings& settings) {
  max_object_ = settings.max_object;
  max_variants_ = settings.max_variants;
  max_waiters_ = settings.max_waiters;
  // The limit falls in steps that the backing tier's queue can take, so that the tier loses no page.
  while (backing() != nullptr && std::min(memory_.used(), memory_.limit()) > settings.max_memory) {
    memory_.set_limit(std::max(std::min(memory_.used(), memory_.limit()) / 32 * 31, settings.max_memory));
    evict();
    wait_for_backing(longest_wait_for_writes_on_reload);
  }
  memory_.set_limit(settings.max_memory);
  purges_.set_max_bytes(std::max(part::purge_log(settings.max_memory), least_log_bytes));
  evict();
}

Store::Totals Store::totals() const {
  Totals sum{};
  for (const Shard& shard : shards_) {
    sum.entries += shard.entries;
    sum.flights += shard.flights;
    sum.evictions += shard.evictions;
  }
  return sum;
}

void Store::set_backing(Backing* backing) {
  backing_ = backing;
  for (Shard& shard : shards_) const std::lock_guard sees_calls_end(shard.mutex);
  const std::unique_lock sees_waits_end(backing_mutex_);
}

void Store::wait_for_backing(Duration patience) {
  const std::shared_lock lock(backing_mutex_);
  if (Backing* const tier = backing()) tier->wait_for_writes(patience);
}

void Store::evict_page(std::string_view key) {
  std::optional<PageLock> locked(std::in_place, *this, key);
  const bool is_unwritten = locked->page() != nullptr && locked->evict();
  locked.reset();
  // Such a page frees no memory until it is written, so the evictor would otherwise take ever more pages.
  if (is_unwritten) wait_for_backing(longest_wait_for_writes);
}

std::vector<EntryPtr> Store::entries_of(std::string_view key) {
  const PageLock locked(*this, key);
  return locked.page() != nullptr ? locked.page()->copy_entries() : std::vector<EntryPtr>();
}

void Store::for_each_in_shard(size_t index, const std::function<void(PageLock&)>& visit) {
  Shard& shard = shards_[index];
  std::vector<EntryPtr> replaced;  // freed while the lock is released
  std::unique_lock lock(shard.mutex);
  // A table that grows meanwhile moves pages only to later buckets, and it does not shrink under a walker.
  ++shard.walkers;
  for (size_t bucket = 0; bucket < shard.pages.bucket_count(); ++bucket) {
    for (Page* next = shard.pages.bucket(bucket); next != nullptr;) {
      PageLock locked(*this, shard, *std::exchange(next, next->next_in_bucket.get()));
      visit(locked);
      replaced.insert(replaced.end(), locked.entries_before_.begin(), locked.entries_before_.end());
    }
    if ((bucket + 1) % buckets_per_batch != 0) continue;
    lock.unlock();
    replaced.clear();
    lock.lock();
  }
  if (--shard.walkers == 0) shard.pages.shrink_if_sparse();
}

void Store::follow_purges_in_shard(size_t index, uint64_t number) {
  Shard& shard = shards_[index];
  std::unique_lock lock(shard.mutex);
  if (shard.purges_seen >= number) return;
  lock.unlock();
  const uint64_t head = purges_.head();
  for_each_in_shard(index, [](PageLock&) {});
  lock.lock();
  shard.purges_seen = std::max(shard.purges_seen, head);
}

void Store::sweep(Time now) {
  for_each_in_shard(next_sweep_++ % shard_count, [&](PageLock& locked) { locked.edit().drop_expired(now); });
}

Store::PageLock::PageLock(Store& store, std::string_view key)
    : store_(store),
      key_(key),
      hash_(hash_of(key)),
      shard_(store.shard_of(hash_)),
      lock_(shard_.mutex),
      page_(shard_.pages.find(key, hash_)) {
  follow_purges();
}

Store::PageLock::~PageLock() {
  if (!edited_) return;
  if (!std::ranges::equal(entries_before_, page_->entries())) {
    index_tags();
    // A purge that came just now may have been through the index before the new entry was in it.
    if (page_->purges_seen != store_.purges_.head()) apply_purges(), index_tags();
    tell_backing();
  }
  shard_.entries += page_->entries().size() - entries_before_.size();
  shard_.flights += page_->flight_count() - flights_before_;
  if (!entries_before_.empty() && !std::ranges::equal(entries_before_, page_->entries())) ++shard_.version;
  const bool stays = page_->settle();
  store_.memory_.recount(footprint_before_, stays ? page_->footprint() : 0);
  if (stays) return;
  shard_.pages.erase(*page_);
  --store_.pages_;
}

Page& Store::PageLock::edit() {
  if (edited_) return *page_;
  if (page_ == nullptr) {
    page_ = &shard_.pages.add(key_);
    page_->standing = store_.popularity_.initial_standing(hash_, shard_.ghosts);
    page_->has_odd_key = policy::normal_form(key_) != key_;
    if (page_->has_odd_key) store_.has_odd_keys_ = true;
    page_->purges_seen = store_.purges_.head();
    ++store_.pages_;
  } else {
    entries_before_ = page_->copy_entries();
    flights_before_ = page_->flight_count();
    footprint_before_ = page_->footprint();
  }
  edited_ = true;
  return *page_;
}

void Store::PageLock::restore(const BackingCopy& copy) {
  const Answer answer = copy.entry->answer();
  const auto is_rival = [&](const EntryPtr& own) { return own->answer().has_variant_of(answer); };
  Backing* const backing = store_.backing();
  // The page is made first, so that it is later checked against any purge that current_times() misses.
  if (backing == nullptr || std::ranges::any_of(edit().entries(), is_rival)) return;
  const std::optional<policy::Freshness> times = backing->current_times(key_, copy);
  if (!times) return;
  restored_ = *times == copy.entry->freshness ? copy.entry : copy.entry->renewed(answer, *times);
  page_->put_entry(restored_, store_.max_variants_);
}

void Store::PageLock::tell_backing() {
  Backing* const backing = store_.backing();
  if (backing == nullptr || is_evicted_) return;
  if (!restored_) return backing->note_change(*page_, entries_before_);
  std::vector<EntryPtr> known = entries_before_;
  known.push_back(restored_);
  backing->note_change(*page_, known);
}

bool Store::PageLock::evict() {
  shard_.evictions += page_->entries().size();
  store_.popularity_.count_eviction(hash_, page_->standing, shard_.ghosts, shard_count);
  Backing* const backing = store_.backing();
  const bool is_unwritten = backing != nullptr && backing->note_eviction(*page_);
  is_evicted_ = true;
  edit().drop_all_but_flights();
  return is_unwritten;
}

void Store::PageLock::follow_purges() {
  const uint64_t head = store_.purges_.head();
  if (page_ == nullptr || page_->purges_seen == head) return;
  page_->purges_seen = std::max<uint64_t>(page_->purges_seen, store_.purges_.swept_through());
  if (store_.purges_.newest_unswept() > page_->purges_seen) apply_purges();
  page_->purges_seen = head;
}

void Store::PageLock::apply_purges() {
  const PurgeLog& log = store_.purges_;
  for (const EntryPtr& entry : page_->copy_entries()) {
    const PurgeEffect effect = log.effect_on(entry->answer().traits(page_->key()), page_->purges_seen,
                                             entry->freshness.fetch_began(), [](const PurgeLog::Item& item) {
                                               if (item.tally) ++*item.tally;
                                               return true;
                                             });
    const std::optional<policy::Freshness> times = effect.applied_to(entry->freshness);
    if (times == entry->freshness) continue;
    if (!times && entry->answer().is_public && store_.is_busy(*page_)) edit().remember_public(effect.at);
    const EntryPtr replacement = times ? entry->renewed(entry->answer(), *times) : nullptr;
    edit().replace_entries([&](const EntryPtr& each) { return each == entry ? replacement : each; });
  }
  if (!page_->has_notes()) return;
  const auto spares_none = [](const PurgeLog::Item& item) { return item.at < item.order.spare_from; };
  if (log.effect_on({page_->key()}, page_->purges_seen, Time::min(), spares_none).strength == Overtaken::hard)
    edit().drop_notes();
}

void Store::PageLock::index_tags() {
  std::vector<uint32_t> hashes;
  for (const EntryPtr& entry : page_->entries()) {
    const std::string tags = normal_text(Purge::Scope::tag, entry->answer().tags);
    for (std::string_view rest = tags; !rest.empty();)
      hashes.push_back(TagIndex::hash_of(http::take_until(rest, ' ')));
    if (page_->has_odd_key) hashes.push_back(TagIndex::hash_of(policy::normal_form(page_->key())));
  }
  store_.tags_.update(page_->tag_links, page_->key(), std::move(hashes));
}

}  // namespace herdless::cache
