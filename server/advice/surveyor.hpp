#pragma once

#include "advice/survey.hpp"
#include "cache/job_thread.hpp"
#include "config/config.hpp"

namespace herdless::advice {

// Keeps the survey and computes advice on its own thread, since either may take a second. It is thread-safe.
class Surveyor {
 public:
  observe::SampleQueue& samples() { return samples_; }
  void set_running(config::Config config);
  // Call it a few times a second. Now and then it also logs the advice's warnings.
  void collect(Time now);

  // Calls `look` on that thread, after adding all samples so far to the survey.
  void inspect(std::function<void(const Survey&, const config::Config& running)> look);

 private:
  void take_samples();
  void log_warnings();

  observe::SampleQueue samples_;
  std::atomic<bool> is_collecting_{false};
  // Only the thread uses these.
  config::Config running_;
  Survey survey_;
  std::optional<Time> next_check_;
  std::set<std::string> warned_of_;
  cache::JobThread thread_;
};

}  // namespace herdless::advice
