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
  struct Confirmation {
    uint64_t number;
    std::function<void(tier::Receipt)> done;
    Time asked_at = Time::clock::now();
  };
  struct Work {
    std::vector<CopyId> writes;
    std::vector<Confirmation> confirmations;
    bool is_last = false;
    bool saves = false;  // the last turn writes all the pages that memory has
  };

  // While the writer is stuck, an entry that is replaced again and again leaves an id here each time.
  bool has_room() {
    const std::lock_guard lock(mutex_);
    return work_.writes.size() + discarded_.size() < most_ids;
  }
  void write(CopyId id, bool is_urgent) {
    change(is_urgent, [&] { work_.writes.push_back(id); });
  }
  void remove(CopyId id) {
    change(false, [&] { discarded_.push_back(id); });
  }
  // A response that has begun may still read a retired file's slices, so they stay until the room is needed.
  void retire(RetiredFile file) {
    const std::lock_guard lock(mutex_);
    if (retired_.size() < most_retired_files) retired_.push_back(std::move(file));
  }
  void wake() {
    change(false, [] {});
  }
  void confirm(Confirmation asked) {
    change(true, [&] { is_closed_ ? asked.done({}) : work_.confirmations.push_back(std::move(asked)); });
  }
  void take_over() {
    change(true, [&] { owns_folder_ = true; });
  }
  void stop(bool saves) {
    change(true, [&] { work_.is_last = true, work_.saves = saves; });
  }

  // The rest is for the writer. This waits for take_over(), and gives false if stop() comes first.
  bool await_folder();
  // Waits for work until the deadline. Work that is not urgent waits a little longer, so that more can join
  // it.
  Work take(Time deadline);
  std::vector<CopyId> take_discarded() { return take_all(discarded_); }
  std::vector<RetiredFile> take_retired() { return take_all(retired_); }
  // Another process now owns the folder and hears of each purge, so later purges are confirmed at once.
  void close();

 private:
  static constexpr size_t most_ids = 1'000'000;
  static constexpr size_t most_retired_files = 10'000;

  void change(bool is_urgent, const auto& apply) {
    const std::lock_guard lock(mutex_);
    apply();
    is_urgent_ |= is_urgent;
    if (!std::exchange(has_work_, true) || is_urgent) changed_.notify_one();
  }
  template <typename List>
  List take_all(List& list) {
    const std::lock_guard lock(mutex_);
    return std::exchange(list, {});
  }

  std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  Work work_;
  std::vector<CopyId> discarded_;
  std::vector<RetiredFile> retired_;
  bool owns_folder_ = false;
  bool has_work_ = false;
  bool is_urgent_ = false;
  bool is_closed_ = false;
};

}  // namespace herdless::disk
