#pragma once

#include <deque>

#include "cache/purge/purger.hpp"

namespace herdless::fleet {

// Carries purges between this node's log and the fleet's. A purge deletes nothing in Redis: each shared entry
// is stamped with the number at which its render began, and a reader checks it against every purge since. So
// a purge costs one command, and beats renders under way on any node.
//
// The const methods are thread-safe, and the others belong to one thread.
class PurgeRelay {
 public:
  struct Position {
    std::string epoch;
    uint64_t number = 0;

    static Position from_stamp(std::string_view stamp);
    std::string stamp() const;
    bool has_reached(const Position& other) const { return epoch == other.epoch && number >= other.number; }
  };

  // What Redis says of its log. Times are in milliseconds on its clock.
  struct Summary {
    Position last;
    int64_t now = 0;
    uint64_t forgotten_through = 0;
    int64_t forgotten_at = 0;
  };

  PurgeRelay(cache::PurgeLog& log, cache::Purger& purger, std::string node_id, Clock clock);

  Position position() const;
  cache::Overtaken since(const Position& stamp, const cache::Traits& page) const;

  // Of the purge at its position, if it knows that.
  std::string_view last_id() const {
    return last_id_.first == position_.number ? last_id_.second : std::string_view();
  }
  std::string id_of_own(uint64_t number) const { return concat(own_ids_, number); }
  // Of another node's recent purge: the entries that it has removed here, once it is swept.
  std::optional<size_t> count_of(std::string_view id) const;

  // This node's next purges as Redis takes them: each one's age, and then its text.
  std::vector<std::string> unsent() const;

  void take_summary(const Summary& summary);
  void take_item(uint64_t number, std::string_view text);
  // Numbers are skipped where a later purge has taken the place of an earlier one.
  void reach(uint64_t number);

 private:
  void apply(cache::Purge order, uint64_t number, int64_t made_at, std::string_view id);

  cache::PurgeLog& log_;
  cache::Purger& purger_;
  const std::string own_ids_;  // how they start
  const Clock clock_;
  Position applied_before_;  // to the pages on disk
  uint64_t forgotten_through_ = 0;
  std::pair<uint64_t, std::string> last_id_;
  std::deque<std::pair<std::string, std::shared_ptr<std::atomic<int64_t>>>> counts_;  // -1 until it is swept
  int64_t server_time_ = 0;
  Time server_time_read_at_;

  mutable std::mutex mutex_;  // guards the next three against other threads
  Position position_;
  uint64_t first_place_ = 0;  // of this epoch, so that places only ever rise
  struct Epoch {
    Position reached;
    uint64_t first_place;
    Time trusted_from;
  };
  std::deque<Epoch> former_epochs_;
};

}  // namespace herdless::fleet
