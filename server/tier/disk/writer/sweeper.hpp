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
  void set_bookmark(std::string bookmark) { bookmark_ = std::move(bookmark); }
  // Does one batch, on a volume that is loaded.
  void sweep_some();
  bool has_work() const;
  // Call this before each commit.
  void write_down();

  // Both take the purge's number in the store's log.
  bool is_swept(uint64_t number) const;
  // The number of copies that the purge covered here and that memory did not have.
  size_t count_of(uint64_t number) const;

 private:
  struct Pending : DiskPurge {
    uint64_t number = 0;  // in the store's log, if it is there
    bool is_written = false;
    bool is_done = false;
    Position swept_to = no_position;
  };
  using Queue = std::list<Pending>;

  Queue& queue_for(const cache::Purge& order);
  // Gives the next batch of copies that the purge may cover, and marks it as done after the last.
  std::vector<Position> next_candidates(Pending& purge);
  void sweep_broad();
  void apply_to(const Row& row);
  void retire_first(Queue& queue);

  SharedState& shared_;
  Volume& volume_;
  int64_t last_id_ = 0;
  std::string bookmark_;  // it must be committed together with the purges that it covers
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
  Time rested_at_;  // on the real clock
  Time next_tidying_;
  struct Count {
    uint64_t number;
    size_t count = 0;
  };
  std::map<int64_t, Count> counts_;  // of the latest purges, by id
};

}  // namespace herdless::disk
