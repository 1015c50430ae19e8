#include "advice/surveyor.hpp"

#include "observe/log.hpp"

namespace herdless::advice {
namespace {

constexpr size_t most_bytes_observing = size_t{64} << 20U;
constexpr size_t most_bytes_caching = size_t{4} << 20U;
constexpr Duration check_interval = 1min;
constexpr size_t most_warnings = 1000;

}  // namespace

Surveyor::Surveyor(size_t workers) {
  while (samplers_.size() < workers) samplers_.emplace_back(workers);
}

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

void Surveyor::advise(Options options, std::function<void(Advice)> done) {
  thread_.add([this, options = std::move(options), done = std::move(done)] {
    take_samples();
    done(advice::advise(survey_, running_, options));
  });
}

void Surveyor::list_sites(std::function<void(std::set<std::string>)> done) {
  thread_.add([this, done = std::move(done)] { take_samples(), done(survey_.sites()); });
}

void Surveyor::take_samples() {
  const size_t most_bytes =
      running_.mode == config::Mode::observe
          ? std::clamp(running_.cache.max_memory / 2, most_bytes_caching, most_bytes_observing)
          : most_bytes_caching;
  observe::Sampler::Batch all;
  for (observe::Sampler& sampler : samplers_) {
    observe::Sampler::Batch own = sampler.take();
    std::ranges::move(own.requests, std::back_inserter(all.requests));
    std::ranges::move(own.renders, std::back_inserter(all.renders));
  }
  // Without sorting, one edit would look like several, as samples from different workers alternate.
  std::ranges::stable_sort(all.requests, {}, &observe::RequestSample::at);
  std::ranges::stable_sort(all.renders, {},
                           [](const observe::RenderSample& each) { return each.request.at; });
  survey_.add(all, most_bytes);
}

void Surveyor::log_warnings() {
  for (const Finding& finding : warnings_for(gather_evidence(survey_), running_)) {
    if (warned_of_.size() < most_warnings && warned_of_.insert(finding.text).second)
      observe::log_warning(finding.text);
  }
}

}  // namespace herdless::advice
