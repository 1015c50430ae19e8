#pragma once

#include "policy/lifetime/time.hpp"

namespace herdless::policy {

// How long a page waits for its next request, for `beta: auto`. Each refresh measures that once: the time
// from when it was due until the request that started it. So a hit has nothing to count.
struct Pace {
  static constexpr uint32_t most_samples = 32;
  static constexpr uint32_t longest_gap = (1U << 26U) - 1;

  uint32_t mean_gap : 26 = 0;  // in milliseconds
  uint32_t samples : 6 = 0;
};

}  // namespace herdless::policy
