#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "policy/time.hpp"

namespace herdless::observe {

struct PageCount {
  std::string key;
  double requests;  // an estimate, in which a request counts half as much after each half-life
};

// One worker's busiest pages, from a sample of its requests, in bounded memory (the Space-Saving algorithm).
class BusyPages {
 public:
  // All but one request in 32 cost only a countdown.
  void count(std::string_view key, Time now, Random& random) {
    if (--until_sample_ <= 0) sample(key, now, random);
  }
  void add_to(std::vector<PageCount>& totals, Time now) const;

 private:
  struct Tally {
    std::string key;
    double count = 0;
    double inherited = 0;  // from the page that it displaced
  };
  void sample(std::string_view key, Time now, Random& random);
  double decay_until(Time now) const;

  int64_t until_sample_ = 1;
  double weight_ = 1;
  mutable std::mutex mutex_;  // guards the next two
  std::vector<Tally> tallies_;
  Time decayed_at_;
};

}  // namespace herdless::observe
