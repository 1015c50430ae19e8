#pragma once

#include <deque>
#include <mutex>
#include <unordered_set>

#include "cache/purge/sweep.hpp"

namespace herdless::fleet {

// This node's copy of the fleet's numbered list of purges. A purge deletes nothing in Redis: each shared
// entry is stamped with the number at which its render began, and a reader checks it against every purge
// since. So a purge costs one command, and beats renders under way on any node. Thread-safe.
class PurgeLog {
 public:
  static constexpr size_t capacity = 10'000;

  struct Position {
    std::string epoch;
    uint64_t number = 0;
  };

  Position position() const;
  std::string stamp() const;
  // Whether an entry with this stamp is sure not to have been purged.
  bool vouches_for(std::string_view stamp, std::string_view key, std::string_view tags) const;

  // A purge of this node's own, which counts here at once. It stays pending until it is read back.
  void add_own(const std::string& id, const cache::Purge& order);
  bool is_pending(const std::string& id) const;
  // The pending ones as they go in the log: those not yet taken, or all of them.
  std::vector<std::string> take_unsent(bool all);

  // `items` are the log's latest, up to `last`. Gives the purges that this node has still to apply.
  std::vector<cache::Purge> take(const Position& last, const std::vector<std::string_view>& items,
                                 int64_t server_ms, Time now);

 private:
  struct Item {
    std::string id;
    cache::Purge order;
    bool is_own = false;
    bool sent = false;
  };

  void start_epoch(const std::string& epoch);

  mutable std::mutex mutex_;  // guards all below
  Position position_;
  std::deque<Item> recent_;  // ends at the position
  std::deque<Item> pending_;
  std::unordered_set<std::string> applied_before_;  // the ids of the last epoch
};

}  // namespace herdless::fleet
