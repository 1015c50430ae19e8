#pragma once

#include <array>
#include <vector>

#include "policy/lifetime/time.hpp"

namespace herdless::origin {

// Finds how many renders an origin can take at once, by experiment. While there is more work than slots,
// the limit alternates between a little below and a little above an estimate. Below capacity, latency is
// the same at both; above it, latency grows in step with the limit. No absolute latency is ever called
// slow, so a mix of fast and slow pages, or a change in the mix, is not taken for overload.
class AutoLimit {
 public:
  static constexpr double least = 2;
  static constexpr double most = 1000;

  struct Sample {
    Duration latency;
    bool overloaded;  // It timed out, lost its connection, or got 429 or 502 to 504.
    size_t running;   // The renders under way when it ended, itself included.
    bool saturated;   // Requests were waiting for a slot.
  };

  size_t limit() const;
  void add(const Sample& sample);

 private:
  struct Side {
    std::vector<double> log_latencies;
    double failures = 0;
    double running = 0;  // The sum over all samples.

    double count() const { return static_cast<double>(log_latencies.size()) + failures; }
  };

  void conclude();
  void move(bool up);

  double estimate_ = 8;
  std::array<Side, 2> sides_;  // The samples below the estimate, and those above it.
  size_t side_ = 0;
  size_t unsettled_ = 0;  // The samples still to skip, since they began under another limit.
  size_t in_batch_ = 0;
  int rounds_ = 0;
  int streak_ = 0;  // The moves in a row in one direction. Moves down count as negative.
};

}  // namespace herdless::origin
