#pragma once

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

  // The purge is in force when this returns. The result is its number in the log.
  uint64_t purge(Purge order, Time now, Done done = nullptr);
  // As purge(), but nothing is swept on the caller's thread. The result is the number of the last.
  uint64_t purge_each(const std::vector<Purge>& orders, Time now, Done done = nullptr);
  // Finishes a purge that another process made. The caller has deadlines to keep, so it does not sweep.
  void finish_foreign(std::shared_ptr<Sweep> sweep, Done done = nullptr);

  // Frees the entries that these routes will never serve.
  void drop_changed(std::shared_ptr<const policy::Routes> routes, Done done);

 private:
  // A job does one batch, and returns true if that was the last.
  using Job = std::function<bool()>;

  void finish(std::shared_ptr<Sweep> sweep, Done done);
  void enqueue(Job job);

  Store& store_;
  std::function<void(bool)> logged_;
  JobThread thread_;
};

}  // namespace herdless::cache
