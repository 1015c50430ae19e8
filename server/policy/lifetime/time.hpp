#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <random>

#include "http/caching/date.hpp"

namespace herdless {

using Time = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;
using namespace std::chrono_literals;

// The clock of lifetimes, markers and back-off. Network deadlines always use the real one.
using Clock = std::function<Time()>;

inline double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}
inline Duration scaled(Duration duration, double factor) {
  return std::chrono::duration_cast<Duration>(duration * factor);
}

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Uniform in (0, 1].
  double unit() { return static_cast<double>((engine_() >> 11U) + 1) * 0x1p-53; }
  uint64_t bits() { return engine_(); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace herdless
