#pragma once

#include <atomic>

#include "policy/lifetime/time.hpp"

namespace herdless::disk {

// One instant on both clocks. Only the wall clock can say how long a process was down.
struct Instant {
  Time steady;
  std::chrono::system_clock::time_point wall;

  int64_t wall_microseconds() const { return wall.time_since_epoch() / 1us; }
};
using Clocks = std::function<Instant()>;

// A folder's own time, in microseconds. It runs with the monotonic clock, and between two processes with the
// wall clock, but never backwards: setting a clock makes no page younger. Thread-safe.
class Timeline {
 public:
  explicit Timeline(Clocks source = nullptr) : clocks(std::move(source)) {}

  void set(Time time, int64_t own_time) { origin_ = time - std::chrono::microseconds(own_time); }
  Time now() const { return clocks().steady; }
  int64_t own_now() const { return own_time_of(now()); }

  int64_t own_time_of(Time time) const {
    return time == Time::max() ? INT64_MAX : (time - origin_.load()) / 1us;
  }
  Time time_of(int64_t own_time) const {
    return own_time == INT64_MAX ? Time::max() : origin_.load() + std::chrono::microseconds(own_time);
  }
  uint32_t own_second_of(Time time) const { return static_cast<uint32_t>(own_time_of(time) / 1'000'000); }
  Time time_of_second(uint32_t second) const { return time_of(int64_t{second} * 1'000'000); }

  const Clocks clocks;

 private:
  std::atomic<Time> origin_{};
};

}  // namespace herdless::disk
