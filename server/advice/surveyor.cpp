#include "advice/surveyor.hpp"

#include "advice/advice.hpp"
#include "cache/budget/parts.hpp"
#include "observe/log.hpp"

namespace herdless::advice {
namespace {

constexpr Duration check_interval = 1min;
constexpr size_t most_warnings = 1000;

}  // namespace

void Surveyor::set_running(config::Config config) {
  thread_.add([this, config = std::move(config)] { running_ = config; });
}

void Surveyor::collect(Time now) {
  if (is_collecting_.exchange(true)) return;
  thread_.add([this, now] {
    take_samples();
    if (next_check_ && now >= next_check_ && running_.mode == config::Mode::cache) log_warnings();
    if (now >= next_check_) next_check_ = now + check_interval;
    is_collecting_ = false;
  });
}

void Surveyor::inspect(std::function<void(const Survey&, const config::Config&)> look) {
  thread_.add([this, look = std::move(look)] { take_samples(), look(survey_, running_); });
}

void Surveyor::take_samples() {
  const bool is_observing = running_.mode == config::Mode::observe;
  survey_.add(samples_.take(), cache::part::survey(running_.cache.max_memory, is_observing));
}

void Surveyor::log_warnings() {
  for (const Finding& finding : warnings_for(gather_evidence(survey_), running_)) {
    if (warned_of_.size() < most_warnings && warned_of_.insert(finding.text).second)
      observe::log_warning(finding.text);
  }
}

}  // namespace herdless::advice
