#include "origin/admission/auto_limit.hpp"

#include <algorithm>
#include <cmath>

// Each step takes about 60 renders. In simulation the limit uses about 90% of an origin, and about 80% where
// render times are spread evenly from 5 ms to 3 s.
namespace herdless::origin {
namespace {

constexpr double spread = 1.2;
// The share of the extra concurrency that may turn into latency. It is high, since idle capacity costs
// more than a short queue in the origin.
constexpr double tolerance = 0.7;
constexpr size_t smallest_batch = 20;
constexpr int max_rounds = 6;
constexpr size_t quantiles = 9;

// How much slower the second set is, quantile by quantile, in ascending order. Unlike a difference of
// means, most of these do not move when a few more slow pages happen to fall in one set.
std::array<double, quantiles> shifts(std::vector<double>& low, std::vector<double>& high) {
  std::sort(low.begin(), low.end());
  std::sort(high.begin(), high.end());
  std::array<double, quantiles> all{};
  for (size_t i = 0; i < quantiles; ++i)
    all[i] = high[high.size() * (i + 1) / (quantiles + 1)] - low[low.size() * (i + 1) / (quantiles + 1)];
  std::sort(all.begin(), all.end());
  return all;
}

}  // namespace

size_t AutoLimit::limit() const {
  return static_cast<size_t>(side_ == 0 ? std::lround(estimate_ / spread)
                                        : std::lround(std::ceil(estimate_ * spread)));
}

void AutoLimit::add(const Sample& sample) {
  if (!sample.saturated || sample.running > limit()) return;
  if (unsettled_ > 0) {
    --unsettled_;
    return;
  }
  Side& side = sides_[side_];
  side.running += static_cast<double>(sample.running);
  if (sample.overloaded) {
    ++side.failures;
  } else {
    side.log_latencies.push_back(std::log(to_seconds(sample.latency) + 1e-6));
  }
  if (++in_batch_ < std::max(smallest_batch, limit())) return;
  in_batch_ = 0;
  if (side.failures > side.count() / 2) {
    move(false);
  } else if (side_ == 1) {
    conclude();
  } else {
    side_ = 1;
  }
  unsettled_ = limit();
}

void AutoLimit::conclude() {
  auto& [low, high] = sides_;
  const double more_running = std::log((high.running / high.count()) / (low.running / low.count()));
  const double more_failing = std::log((1 - low.failures / low.count()) / (1 - high.failures / high.count()));
  const double allowed = tolerance * more_running - more_failing;
  const auto slower = shifts(low.log_latencies, high.log_latencies);
  const bool in_doubt = slower[1] < allowed && allowed < slower[quantiles - 2];
  if (in_doubt && ++rounds_ < max_rounds) {
    side_ = 0;
  } else {
    move(slower[quantiles / 2] < allowed);
  }
}

void AutoLimit::move(bool up) {
  streak_ = up ? std::max(streak_, 0) + 1 : std::min(streak_, 0) - 1;
  const double step = std::abs(streak_) >= 3 ? 1.5 : 1.2;
  estimate_ = std::clamp(up ? estimate_ * step : estimate_ / step, least, most);
  sides_ = {};
  side_ = 0;
  rounds_ = 0;
}

}  // namespace herdless::origin
