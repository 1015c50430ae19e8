#pragma once

#include <condition_variable>
#include <thread>

#include "disk/snapshot.hpp"
#include "tier/tier.hpp"

namespace herdless::disk {

struct SnapshotSettings {
  std::string path;  // empty for none
  Duration interval{};

  bool operator==(const SnapshotSettings&) const = default;
};

// Throws unless a file can be there.
void check_snapshot_path(const std::string& path);

// Loads the snapshot, and keeps it up to date from a thread of its own. Whatever goes wrong with the file
// costs the snapshot and not the service. Thread-safe.
class SnapshotKeeper final : public tier::Tier {
 public:
  // Throws only if the file is another running process's, or has no folder. Without routes nothing is loaded,
  // and the file is left alone until take_over().
  SnapshotKeeper(SnapshotSettings settings, cache::Store& store, const policy::Routes* routes,
                 Snapshot::Clock clock);
  SnapshotKeeper(const SnapshotKeeper&) = delete;
  SnapshotKeeper& operator=(const SnapshotKeeper&) = delete;
  // Saves once more.
  ~SnapshotKeeper() override;

  // For the two processes of an upgrade. The old one closes the file without saving.
  void release();
  void take_over();

  // All of its pages are in memory since the start.
  std::unique_ptr<tier::Claim> claim(const tier::Caller&, cache::Fill&) override { return nullptr; }
  void follow_purges(bool) override { ask_to_log_purges(nullptr); }
  Task<tier::Receipt> confirm_purges(net::Loop& loop, uint64_t number) override;

  uint64_t saves() const { return saves_; }
  uint64_t failures() const { return failures_; }

 private:
  enum class Hold { awaited, held, released };

  void stop(bool saves);
  bool await_file();
  void load(const policy::Routes& routes);
  void run();
  // `done` is called on the keeper's thread, with whether the whole log is now sure to outlast a crash.
  void ask_to_log_purges(std::function<void(bool)> done);
  void log_pending_purges();
  void give_up_file(std::string_view why);

  const SnapshotSettings settings_;
  cache::Store& store_;

  Snapshot::Clock clock_;
  std::optional<Snapshot> snapshot_;  // the thread's own, once it runs
  std::atomic<uint64_t> saves_{0};
  std::atomic<uint64_t> failures_{0};

  std::mutex mutex_;  // guards the next five
  std::condition_variable changed_;
  bool has_purges_ = false;
  std::vector<std::function<void(bool)>> waiting_;
  bool stopping_ = false;
  Hold hold_;
  std::thread thread_;
};

}  // namespace herdless::disk
