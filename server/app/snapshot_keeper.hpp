#pragma once

#include <condition_variable>
#include <thread>

#include "disk/snapshot.hpp"

namespace herdless::app {

struct SnapshotSettings {
  std::string path;  // empty for none
  Duration interval = 30s;

  bool operator==(const SnapshotSettings&) const = default;
};

// Loads the snapshot, and keeps it up to date from a thread of its own. Whatever goes wrong with the file
// costs the snapshot and not the service. Thread-safe.
class SnapshotKeeper {
 public:
  // Throws only if the file is another running process's, or has no folder.
  SnapshotKeeper(SnapshotSettings settings, cache::Store& store, const policy::Routes& routes,
                 disk::Snapshot::Clock clock);
  SnapshotKeeper(const SnapshotKeeper&) = delete;
  SnapshotKeeper& operator=(const SnapshotKeeper&) = delete;
  // Saves once more.
  ~SnapshotKeeper();

  // Says that the store's purge log has grown. `done` is called on the keeper's thread, with whether all that
  // is in it is now sure to outlast a crash.
  void follow_purges(std::function<void(bool)> done = nullptr);

  uint64_t saves() const { return saves_; }
  uint64_t failures() const { return failures_; }

 private:
  void load(const policy::Routes& routes);
  void run();
  void log_pending_purges();
  void give_up_file(std::string_view why);

  const SnapshotSettings settings_;
  cache::Store& store_;

  disk::Snapshot::Clock clock_;
  std::optional<disk::Snapshot> snapshot_;  // the thread's own, once it runs
  std::atomic<uint64_t> saves_{0};
  std::atomic<uint64_t> failures_{0};

  std::mutex mutex_;  // guards the next four
  std::condition_variable changed_;
  bool has_purges_ = false;
  std::vector<std::function<void(bool)>> waiting_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace herdless::app
