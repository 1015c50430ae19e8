#pragma once

#include <condition_variable>

#include "cache/object/outline.hpp"
#include "tier/disk/index/copy_info.hpp"
#include "tier/tier.hpp"

namespace herdless::disk {

// A version of a large file that has been replaced or dropped. No new request can reach its slices.
struct RetiredFile {
  std::string key;
  cache::Outline outline;
};

// The work that other threads have for the writer's thread. Thread-safe, and its lock comes after all others.
class WorkQueue {
 public:
  // Whether this process owns the folder. In an upgrade, the new process awaits it until the old one has
  // released it.
  enum class Ownership { awaited, held, released };
  struct Confirmation {
    uint64_t number;
    std::function<void(tier::Receipt)> done;
    Time asked_at = Time::clock::now();
  };
  struct Work {
    std::vector<CopyId> writes;
    std::vector<CopyId> discarded;
    std::vector<RetiredFile> retired;
    std::vector<Confirmation> confirmations;
    Ownership ownership = Ownership::held;
    bool is_last = false;
  };

  explicit WorkQueue(Ownership ownership) { work_.ownership = ownership; }

  // While the writer is stuck, an entry that is replaced again and again leaves an id here each time.
  bool has_room() {
    const std::lock_guard lock(mutex_);
    return work_.writes.size() < most_writes;
  }
  void write(CopyId id, bool is_urgent) {
    change(is_urgent, [&] { work_.writes.push_back(id); });
  }
  void remove(CopyId discarded) {
    change(false, [&] { work_.discarded.push_back(discarded); });
  }
  void retire(RetiredFile file) {
    change(false, [&] { work_.retired.push_back(std::move(file)); });
  }
  void follow_purges() {
    change(false, [] {});
  }
  void confirm(Confirmation confirmation);
  void take_over();
  void stop(bool releases);

  // Waits for work until the deadline. Work that is not urgent waits a little longer, so that more can join
  // it.
  Work take(Time deadline);
  // Another process now owns the folder and hears of each purge, so later purges are confirmed at once.
  void close();

 private:
  static constexpr size_t most_writes = 1'000'000;

  template <typename Change>
  void change(bool is_urgent, const Change& apply) {
    const std::lock_guard lock(mutex_);
    apply();
    const bool is_news = !std::exchange(has_work_, true);
    if ((is_urgent && !std::exchange(is_urgent_, true)) || is_news) changed_.notify_one();
  }

  std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  Work work_;
  bool has_work_ = false;
  bool is_urgent_ = false;
  bool is_closed_ = false;
};

}  // namespace herdless::disk
