#pragma once

#include <list>

#include "tier/disk/writer/volume.hpp"

namespace herdless::disk {

// Takes the store's purges to a volume. Each is in force as soon as it lingers, and is then swept in batches:
// one by URL or tag through the index, and all others together in one pass over the rows. Only those that are
// unfinished at a commit are written down. For the volume's thread.
class Sweeper {
 public:
  Sweeper(Shelf& shelf, Volume& volume);

  // Takes those that are new in the store's log.
  void follow();
  // Does one batch, on a volume that is loaded.
  void sweep_some();
  bool has_work() const;
  // Before a commit.
  void write_down();

  // By the purge's number in the store's log.
  bool is_swept(uint64_t number) const;
  // The copies that it met here, and not in memory.
  size_t count_of(uint64_t number) const;

 private:
  struct Pending : PlacedPurge {
    uint64_t number = 0;  // in the store's log, if it is there
    bool is_written = false;
    Place swept_to = nowhere;
  };
  using Queue = std::list<Pending>;

  void take(const cache::PurgeLog::Item& item);
  Queue& queue_for(const cache::Purge& order);
  // True once it is done.
  bool sweep_narrow(Pending& purge);
  void sweep_broad();
  void meet(const Row& row);
  void retire_first(Queue& queue);

  Shelf& shelf_;
  Volume& volume_;
  int64_t last_id_ = 0;
  std::string bookmark_;  // which must not be committed before the purges that it stands for
  Queue narrow_;
  Queue broad_;
  // The pass over all rows, which also drops those that are too old to be of use.
  struct Pass {
    int64_t through_id;
    Place end;
    Time began;
    Place swept_to = nowhere;
  };
  std::optional<Pass> pass_;
  Time rested_at_;  // on the real clock
  Time next_tidying_;
  struct Tally {
    uint64_t number;
    size_t count = 0;
  };
  std::map<int64_t, Tally> tallies_;  // of the latest, by id
};

}  // namespace herdless::disk
