#pragma once

#include <deque>

#include "cache/purge/purger.hpp"

namespace herdless::fleet {

// Carries purges between this node's log and the fleet's, and has no socket of its own.
//
// A purge deletes nothing in Redis. Each shared entry is stamped with the position of the fleet's log at
// which its render began, and a reader checks it against every later purge. So a purge costs one command, and
// also covers the renders that are under way on any node.
//
// position() and since() are thread-safe. The other methods belong to the node's thread.
class PurgeRelay {
 public:
  // The log gets a new epoch, and counts from 0 again, whenever Redis loses some of it.
  struct Position {
    std::string epoch;
    uint64_t number = 0;

    static Position from_stamp(std::string_view stamp);
    std::string stamp() const { return concat(epoch, ' ', number); }
    bool has_reached(const Position& other) const { return epoch == other.epoch && number >= other.number; }
  };

  // What Redis says about its log. Times are in milliseconds on its clock.
  struct Summary {
    Position last;
    int64_t now = 0;
    uint64_t forgotten_through = 0;
    int64_t forgotten_at = 0;
  };

  PurgeRelay(cache::PurgeLog& log, cache::Purger& purger, std::string node_id, Clock clock);

  Position position() const;
  cache::Overtaken since(const Position& stamp, const cache::Traits& page) const;

  // The purge at the relay's position, or nothing if that is unknown.
  std::string last_item() const { return last_item_.first == position_.number ? last_item_.second : ""; }
  std::string id_of_own(uint64_t number) const { return concat(own_id_prefix_, number); }
  // How many entries another node's recent purge has removed here. It is nothing until the sweep ends.
  std::optional<size_t> count_of(std::string_view id) const;

  // This node's unsent purges as Redis takes them: each one's age, and then its text.
  // With `take_batch`, all of them are given to that, `most` at a time, and only the last few are returned.
  using Words = std::vector<std::string>;
  Words unsent(size_t most, const std::function<void(const Words&)>& take_batch = nullptr) const;

  void take_summary(const Summary& summary);
  void take_item(uint64_t number, std::string_view text);
  // Moves past numbers whose purges were repeated later, and so are not in the log.
  void reach(uint64_t number);

 private:
  // A place is a position as one number, which keeps rising from one epoch to the next.
  struct FormerEpoch {
    Position reached;
    uint64_t first_place;
    Time trusted_from;
  };

  void apply(cache::Purge order, uint64_t number, int64_t made_at, std::string_view id);

  cache::PurgeLog& log_;
  cache::Purger& purger_;
  const std::string own_id_prefix_;
  const Clock clock_;
  Position applied_before_;  // The pages that this node started with have met the purges up to here.
  std::atomic<uint64_t> end_of_gap_{0};  // the place of the last purge that this node could not read
  std::pair<uint64_t, std::string> last_item_;
  std::deque<std::pair<std::string, std::shared_ptr<std::atomic<int64_t>>>> counts_;  // -1 until it is swept
  int64_t server_time_ = 0;
  Time server_time_read_at_;

  mutable std::mutex mutex_;  // guards all below against other threads
  Position position_;
  uint64_t first_place_ = 0;
  std::deque<FormerEpoch> former_epochs_;
};

}  // namespace herdless::fleet
