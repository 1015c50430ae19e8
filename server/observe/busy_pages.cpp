#include "observe/busy_pages.hpp"

#include <algorithm>
#include <cmath>

namespace herdless::observe {
namespace {

constexpr size_t max_tallies = 64;
constexpr size_t longest_key = 2048;
constexpr Duration half_life = 30s;

}  // namespace

double BusyPages::decay_until(Time now) const {
  return std::exp2(-std::max(to_seconds(now - decayed_at_), 0.0) / to_seconds(half_life));
}

void BusyPages::sample(std::string_view key, Time now, double weight) {
  if (key.size() > longest_key) return;
  const std::lock_guard lock(mutex_);
  if (now - decayed_at_ > 1s) {
    const double decay = decay_until(now);
    for (Tally& tally : tallies_) tally.count *= decay, tally.inherited *= decay;
    decayed_at_ = now;
  }
  auto tally = std::ranges::find(tallies_, key, &Tally::key);
  if (tally == tallies_.end()) {
    tally = tallies_.size() < max_tallies ? tallies_.emplace(tallies_.end())
                                          : std::ranges::min_element(tallies_, {}, &Tally::count);
    tally->key = key;
    tally->inherited = tally->count;
  }
  tally->count += weight;
}

void BusyPages::add_to(std::vector<PageCount>& totals, Time now) const {
  const std::lock_guard lock(mutex_);
  const double decay = decay_until(now);
  for (const Tally& tally : tallies_) {
    auto total = std::ranges::find(totals, tally.key, &PageCount::key);
    if (total == totals.end()) total = totals.insert(total, {tally.key, 0});
    total->requests += (tally.count - tally.inherited) * decay;
  }
}

}  // namespace herdless::observe
