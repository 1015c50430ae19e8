#pragma once

#include "advice/advice.hpp"
#include "cache/job_thread.hpp"

namespace herdless::advice {

// Keeps the survey and computes advice on its own thread, since either may take a second. It is thread-safe.
// The survey holds 4 MiB. When observing, it holds up to half of max_memory, and at most 64 MiB.
class Surveyor {
 public:
  explicit Surveyor(size_t workers);

  observe::Sampler& sampler(size_t worker) { return samplers_[worker]; }
  void set_running(config::Config config);
  // Call it a few times a second. Now and then it also logs the advice's warnings.
  void collect(Time now);

  // Both call `done` on that thread, after adding all samples so far to the survey.
  void advise(Options options, std::function<void(Advice)> done);
  void list_sites(std::function<void(std::set<std::string>)> done);

 private:
  void take_samples();
  void log_warnings();

  std::deque<observe::Sampler> samplers_;
  std::atomic<bool> is_collecting_{false};
  // Only the thread uses these.
  config::Config running_;
  Survey survey_;
  std::optional<Time> next_check_;
  std::set<std::string> warned_of_;
  cache::JobThread thread_;
};

}  // namespace herdless::advice
