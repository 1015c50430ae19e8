#pragma once

#include <list>

#include "cache/job_thread.hpp"
#include "cache/purge/sweep.hpp"

namespace herdless::cache {

// Makes purges. A sweep that needs more than one batch takes turns with the others on the purger's thread, so
// a large purge delays neither its caller nor a small purge. Thread-safe.
class Purger {
 public:
  // Receives the number of entries that were met, on the caller's thread or on the purger's.
  using Done = std::function<void(size_t)>;

  // `logged` wakes the followers after each purge. Its argument says whether this node made the purge.
  Purger(Store& store, std::function<void(bool)> logged) : store_(store), logged_(std::move(logged)) {}

  Store& store() const { return store_; }

  // The purges are in force when this returns. The result is the number of the last one in the log.
  uint64_t purge_each(std::vector<Purge> orders, Time now, Done done = nullptr);
  uint64_t purge(Purge order, Time now, Done done = nullptr) {
    std::vector<Purge> orders;
    orders.push_back(std::move(order));
    return purge_each(std::move(orders), now, std::move(done));
  }
  // Finishes a purge that another process made. The caller has deadlines to keep, so it does not sweep.
  void finish_foreign(std::list<Sweep> sweeps, Done done = nullptr);

  // Frees the entries that these routes will never serve, and caps the lifetime of the others at `max_ttl`.
  void drop_changed(std::shared_ptr<const policy::Routes> routes, Done done);

 private:
  void finish(std::list<Sweep> sweeps, Done done);
  // A job does one batch, and returns true if that was the last.
  void enqueue(std::function<bool()> job);

  Store& store_;
  std::function<void(bool)> logged_;
  JobThread thread_;
};

}  // namespace herdless::cache
