#pragma once

#include "cache/store/store.hpp"

namespace herdless::cache {

// One purge, from its entry in the log until every page that it covers has met it. A page meets a purge
// whenever its Slot is taken, so all that is left to do here is to take them.
class Sweep {
 public:
  Sweep(Store& store, const Purge& order, Time now,
        std::optional<PurgeLog::InFleet> from_fleet = std::nullopt);

  uint64_t number() const { return number_; }
  // Whether it has to look at every page.
  bool is_broad() const { return scope_ != Purge::Scope::url && scope_ != Purge::Scope::tag; }
  // Does one batch. True once all is done.
  bool step();
  size_t entries() const { return *tally_; }

 private:
  bool visit_some();

  Store& store_;
  Purge::Scope scope_;
  std::string text_;
  bool spares_all_;
  std::shared_ptr<PurgeLog::Tally> tally_ = std::make_shared<PurgeLog::Tally>(0);
  uint64_t number_;
  std::optional<TagIndex::Walk> walk_;
  size_t next_shard_ = 0;
};

// A whole sweep at once. Gives the number of entries.
size_t purge(Store& store, const Purge& order, Time now);

// Removes one shard's entries that were stored under other key or privacy rules, and gives their number. The
// rest are held to `max_ttl`.
size_t drop_changed(Store& store, size_t shard, const policy::Routes& routes);

}  // namespace herdless::cache
