#include "cache/purge/sweep.hpp"

namespace herdless::cache {

constexpr size_t pages_per_batch = 256;

Sweep::Sweep(Store& store, Purge order, Time now, std::optional<PurgeLog::InFleet> from_fleet)
    : store_(store),
      scope_(order.scope),
      text_(normal_text(order.scope, order.text)),
      spares_all_(order.spare_from == Purge::spare_all),
      number_(store.purges().add(std::move(order), now, tally_, from_fleet)) {}

bool Sweep::step() {
  if (number_ == 0) return true;
  if (!spares_all_ && !visit_some()) return false;
  store_.purges().swept(number_);
  return true;
}

bool Sweep::visit_some() {
  if (is_broad()) {
    store_.follow_purges_in_shard(next_shard_, number_);
    return ++next_shard_ == Store::shard_count;
  }
  if (scope_ == Purge::Scope::url && !walk_) {
    const Store::PageLock meets_the_purge(store_, text_);
    if (!store_.has_odd_keys()) return true;
  }
  if (!walk_) walk_.emplace(store_.tags(), TagIndex::hash_of(http::before(text_, ' ')));
  const std::vector<std::string> keys = walk_->next_keys(pages_per_batch);
  for (const std::string& key : keys) const Store::PageLock meets_the_purge(store_, key);
  return keys.size() < pages_per_batch;
}

}  // namespace herdless::cache
