#pragma once

#include <list>

#include "tier/disk/writer/volume.hpp"

namespace herdless::disk {

// Applies the store's purges to a volume, on the writer's thread. A purge is in force as soon as it is
// pending, and is then swept in batches. A narrow purge, by URL or tag, finds its rows through the index. All
// broad ones share one pass over the rows. Only the purges that are unfinished at a commit are stored.
class Sweeper {
 public:
  Sweeper(SharedState& shared, Volume& volume);

  // Puts a purge in force. On a loaded volume, one by URL or tag that matches nothing is dropped at once.
  void take(const cache::PurgeLog::Item& item, bool is_loaded);
  // Takes the purges that came while the folder's index could not be written.
  void take_missed(const Folder& folder);
  // Does one batch, on a volume that is loaded.
  void sweep_some();
  bool has_work() const { return !narrow_.empty() || pass_ || is_pass_due(); }
  // Adds the unfinished purges to the catalog. Call this before each commit.
  void store_pending();

  // Both take the purge's number in the store's log.
  bool is_swept(uint64_t number) const;
  // The number of copies that the purge covered here and that memory did not have.
  size_t count_of(uint64_t number) const { return counts_.contains(number) ? counts_.at(number) : 0; }

 private:
  struct Pending : DiskPurge {
    bool is_written = false;
    bool is_done = false;
    Position swept_to = no_position;
  };
  using Queue = std::list<Pending>;

  Queue& queue_for(const cache::Purge& order);
  // Gives the next batch of copies that the purge may cover, and marks it as done after the last.
  std::vector<Position> next_candidates(Pending& purge);
  bool is_pass_due() const;
  void sweep_broad();
  void apply_to(const Row& row);
  void finish_first(Queue& queue);

  SharedState& shared_;
  Volume& volume_;
  int64_t last_id_ = 0;
  Queue narrow_;
  Queue broad_;
  // The pass over all rows, which also drops those that are too old to be of use.
  struct Pass {
    int64_t through_id;
    Position end;
    Time began;
    Position swept_to = no_position;
  };
  std::optional<Pass> pass_;
  Time earliest_pass_;  // on the real clock
  Time next_expiry_pass_;
  std::map<uint64_t, size_t> counts_;  // of the latest purges, by number
};

}  // namespace herdless::disk
