#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

#include "policy/lifetime/time.hpp"

namespace herdless::observe {

// Written by one thread and read by any, so adding needs no locked instruction.
class Counter {
 public:
  void add(int64_t amount = 1) { value_.store(value() + amount, std::memory_order_relaxed); }
  int64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int64_t> value_{0};
};

// Counts something for as long as it is in scope.
class Counted {
 public:
  explicit Counted(Counter& gauge) : gauge_(gauge) { gauge_.add(1); }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { gauge_.add(-1); }

 private:
  Counter& gauge_;
};

constexpr std::array<Duration, 14> histogram_bounds{1ms,   5ms, 10ms,   25ms, 50ms, 100ms, 250ms,
                                                    500ms, 1s,  2500ms, 5s,   10s,  30s,   60s};

struct HistogramTotals {
  std::array<int64_t, histogram_bounds.size() + 1> buckets{};  // not cumulative; the last is unbounded
  int64_t microseconds = 0;
};

class Histogram {
 public:
  void add(Duration duration) {
    size_t bucket = 0;
    while (bucket < histogram_bounds.size() && duration > histogram_bounds[bucket]) ++bucket;
    buckets_[bucket].add();
    microseconds_.add(duration / 1us);
  }

  void add_to(HistogramTotals& totals) const {
    for (size_t i = 0; i < buckets_.size(); ++i) totals.buckets[i] += buckets_[i].value();
    totals.microseconds += microseconds_.value();
  }

 private:
  std::array<Counter, histogram_bounds.size() + 1> buckets_;
  Counter microseconds_;
};

}  // namespace herdless::observe
