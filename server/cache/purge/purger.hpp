#pragma once

#include "cache/job_thread.hpp"
#include "cache/purge/sweep.hpp"

namespace herdless::cache {

// Makes purges. What one batch does not finish goes on in turns on a thread of its own, so that a purge
// of much holds up neither its caller nor a purge of little. Thread-safe.
class Purger {
 public:
  // Gets the number of entries, on either thread.
  using Done = std::function<void(size_t)>;

  // `logged` is called after each purge, with whether it is this node's own.
  Purger(Store& store, std::function<void(bool)> logged) : store_(store), logged_(std::move(logged)) {}

  // It is in force when either returns. Gives its number in the log.
  uint64_t purge(const Purge& order, Time now, Done done = nullptr);
  // Sweeps none of them on the caller's thread. Gives the number of the last.
  uint64_t purge_each(const std::vector<Purge>& orders, Time now, Done done = nullptr);
  void take_from_fleet(const Purge& order, Time now, PurgeLog::InFleet where, Done done = nullptr);
  // Carries on with one that another process made, and that is in the log already.
  void take_from_elsewhere(std::shared_ptr<Sweep> sweep, Done done = nullptr);

  // Frees the entries that these routes will never serve.
  void drop_changed(std::shared_ptr<const policy::Routes> routes, Done done);

 private:
  // Does one batch, and says whether that was the last.
  using Job = std::function<bool()>;

  static Job job_of(std::shared_ptr<Sweep> sweep, Done done);
  void enqueue(Job job);

  Store& store_;
  std::function<void(bool)> logged_;
  JobThread thread_;
};

}  // namespace herdless::cache
