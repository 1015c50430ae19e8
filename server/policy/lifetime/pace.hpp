#pragma once

#include "policy/lifetime/time.hpp"

namespace herdless::policy {

// The mean time between requests for a page, for `beta: auto`. Each refresh gives one sample: the time from
// when it was due until a request started it. Hits therefore need not count anything.
struct Pace {
  static constexpr uint32_t most_samples = 32;
  static constexpr uint32_t longest_gap = (1U << 26U) - 1;

  uint32_t mean_gap : 26 = 0;  // in milliseconds
  uint32_t samples : 6 = 0;
};

}  // namespace herdless::policy
