#pragma once

#include "advice/advice.hpp"
#include "cache/job_thread.hpp"

namespace herdless::advice {

// Keeps the survey and works out advice on a thread of its own, since either may take a second. Thread-safe.
class Surveyor {
 public:
  explicit Surveyor(size_t workers);

  observe::Sampler& sampler(size_t worker) { return samplers_[worker]; }
  void set_running(config::Config config);
  // Call it a few times a second. Now and then it also logs the advice's warnings.
  void collect(Time now);

  // Both call `done` on that thread, with all samples so far taken in.
  void advise(Wishes wishes, std::function<void(Advice)> done);
  void list_sites(std::function<void(std::set<std::string>)> done);

 private:
  void take_samples();
  void log_warnings();

  std::deque<observe::Sampler> samplers_;
  std::atomic<bool> is_collecting_{false};
  // These are the thread's.
  config::Config running_;
  Survey survey_;
  std::optional<Time> next_check_;
  std::set<std::string> warned_of_;
  cache::JobThread thread_;
};

}  // namespace herdless::advice
