#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <numeric>

#include "policy/lifetime/time.hpp"

namespace herdless::observe {

// One thread writes a counter and any may read it, so adding needs no locked instruction.
class Counter {
 public:
  void add(int64_t amount = 1) { value_.store(value() + amount, std::memory_order_relaxed); }
  int64_t value() const { return value_.load(std::memory_order_relaxed); }
  operator int64_t() const { return value(); }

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

// `Number` is Counter for one worker's counts, and int64_t for their sum.
template <typename Number>
struct Histogram {
  void add(Duration duration) {
    size_t bucket = 0;
    while (bucket < histogram_bounds.size() && duration > histogram_bounds[bucket]) ++bucket;
    buckets[bucket].add();
    microseconds.add(duration / 1us);
  }

  std::array<Number, histogram_bounds.size() + 1> buckets{};  // not cumulative; the last has no upper bound
  Number microseconds{};
};

template <size_t Size>
int64_t sum(const std::array<int64_t, Size>& counts) {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

}  // namespace herdless::observe
