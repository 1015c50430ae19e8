#pragma once

#include "cache/store/store.hpp"

namespace herdless::cache {

// Adds one purge to the log, and then visits the pages that it may cover. Taking a page's PageLock applies
// the purges that the page has not met, so a sweep only has to take those locks.
class Sweep {
 public:
  Sweep(Store& store, Purge order, Time now, std::optional<PurgeLog::InFleet> from_fleet = std::nullopt);

  uint64_t number() const { return number_; }
  // Whether it has to look at every page.
  bool is_broad() const { return scope_ != Purge::Scope::url && scope_ != Purge::Scope::tag; }
  // Does one batch, and returns true when all is done.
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

}  // namespace herdless::cache
