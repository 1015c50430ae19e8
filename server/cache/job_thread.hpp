#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace herdless::cache {

// Runs jobs in order, away from the workers. Those that have not begun when it goes are dropped. Thread-safe.
class JobThread {
 public:
  void add(std::function<void()> job) {
    {
      const std::lock_guard lock(mutex_);
      jobs_.push_back(std::move(job));
    }
    changed_.notify_one();
  }

 private:
  void run(const std::stop_token& stop) {
    for (;;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, stop, [&] { return !jobs_.empty(); });
      if (stop.stop_requested()) return;
      const std::function<void()> job = std::move(jobs_.front());
      jobs_.pop_front();
      lock.unlock();
      job();
    }
  }

  std::mutex mutex_;  // guards `jobs_`
  std::deque<std::function<void()>> jobs_;
  std::condition_variable_any changed_;
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace herdless::cache
