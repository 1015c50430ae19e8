#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "observe/sampler.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::observe {

struct PageCount {
  std::string key;
  double requests;  // an estimate, in which a request counts half as much after each half-life
};

// One worker's busiest pages, from a sample of its requests, in bounded memory (the Space-Saving algorithm).
class BusyPages {
 public:
  // This samples at most 500 requests a second. The others cost only a comparison.
  void count(std::string_view key, Time now) {
    if (const uint32_t weight = picker_.pick(now, 2ms, 2s)) sample(key, now, weight);
  }
  void add_to(std::vector<PageCount>& totals, Time now) const;

 private:
  struct Tally {
    std::string key;
    double count = 0;
    double inherited = 0;  // from the page that it displaced
  };
  void sample(std::string_view key, Time now, double weight);
  double decay_until(Time now) const;

  Picker picker_;
  mutable std::mutex mutex_;  // guards the next two
  std::vector<Tally> tallies_;
  Time decayed_at_;
};

}  // namespace herdless::observe
