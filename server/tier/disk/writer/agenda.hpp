#pragma once

#include <condition_variable>

#include "tier/disk/index/spot.hpp"
#include "tier/tier.hpp"

namespace herdless::disk {

// What other threads want of the writer's. Thread-safe, and its lock comes after all others.
class Agenda {
 public:
  // Whose the folder is. In an upgrade, the new process awaits it until the old one has released it.
  enum class Hold { awaited, held, released };
  struct Confirmation {
    uint64_t number;
    std::function<void(tier::Receipt)> done;
    Time asked_at = Time::clock::now();
  };
  struct Work {
    std::vector<Name> writes;
    std::vector<Name> doomed;
    std::vector<Confirmation> confirmations;
    Hold hold = Hold::held;
    bool is_last = false;
  };

  explicit Agenda(Hold hold) { work_.hold = hold; }

  // While the writer is stuck, an entry that is replaced again and again leaves a name here each time.
  bool has_room() {
    const std::lock_guard lock(mutex_);
    return work_.writes.size() < most_writes;
  }
  void write(Name name, bool is_urgent) {
    change(is_urgent, [&] { work_.writes.push_back(name); });
  }
  void remove(Name doomed) {
    change(false, [&] { work_.doomed.push_back(doomed); });
  }
  void follow_purges() {
    change(false, [] {});
  }
  void confirm(Confirmation confirmation);
  void take_over();
  void stop(bool releases);

  // Waits for work until the deadline. What is not urgent is left to gather a little.
  Work take(Time deadline);
  // The folder is another process's, which has been told of the purges. Later ones are confirmed at once.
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
