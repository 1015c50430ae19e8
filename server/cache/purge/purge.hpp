#pragma once

#include "cache/store/store.hpp"

namespace herdless::cache {

struct Purge {
  // The numbers are stored, in the snapshot and in Redis.
  enum class Scope { url = 0, prefix = 1, tag = 2, all = 3 };
  Scope scope = Scope::all;
  std::string text;  // a key, the start of keys, or a tag
  bool soft = false;
  Time spare_from = Time::max();  // entries whose fetch began from then on are left alone

  bool covers(std::string_view key, std::string_view tags) const;
};

// Removes or expires the entries, and detaches every flight that could bring one of them back.
// It locks one shard at a time. Gives the number of entries.
size_t purge(Store& store, const Purge& order, Time now);

// Removes the entries that were stored under other key or privacy rules. Gives their number.
size_t drop_changed(Store& store, const policy::Routes& routes);

// What a soft purge leaves: a copy that is expired, and is served while it refreshes.
policy::Freshness softly_purged(policy::Freshness freshness, Time now);

}  // namespace herdless::cache
