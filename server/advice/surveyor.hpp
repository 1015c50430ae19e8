#pragma once

#include "advice/proof.hpp"
#include "advice/restrictions.hpp"
#include "advice/survey.hpp"
#include "cache/job_thread.hpp"
#include "config/config.hpp"

namespace herdless::advice {

struct Finding;

// Keeps the survey and computes advice on its own thread, since either may take a second. It is thread-safe.
class Surveyor {
 public:
  observe::SampleQueue& samples() { return samples_; }
  void set_running(config::Config config);
  // Call it a few times a second. It examines the pages that have new renders, and restricts those that prove
  // to be personal. Now and then it also logs the advice's warnings.
  void collect(Time now);

  // What the service has to do about the samples since it last asked.
  struct Actions {
    std::optional<Restrictions> restrictions;  // all of them, if any has changed
    std::vector<std::string> keys_to_purge;
  };
  Actions take_actions();

  // Calls `look` on that thread, after adding all samples so far to the survey.
  void inspect(std::function<void(const Survey&, const config::Config& running)> look);
  // Call this only from `look`. It replaces the warnings that restrictions have answered with what was done.
  void report_restrictions(std::vector<Finding>& findings) const;

 private:
  void take_samples();
  void examine(const PageSamples& page);
  void drop_suspect_copy(const observe::RenderSample& sample, const PageSamples& page);
  void publish_restrictions();
  void log_warnings();

  observe::SampleQueue samples_;
  std::atomic<bool> is_collecting_{false};
  std::mutex mutex_;  // guards `published_`
  Actions published_;
  // Only the thread uses these.
  config::Config running_;
  Restrictions restrictions_;
  config::Config restricted_;  // `running_` with the restrictions
  Survey survey_;
  Senders senders_;
  std::optional<Time> next_check_;
  std::set<std::string> warned_of_;
  std::multiset<uint32_t> dropped_;  // digests of the keys that were purged since the last check
  cache::JobThread thread_;
};

}  // namespace herdless::advice
