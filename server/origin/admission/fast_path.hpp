#pragma once

#include <array>
#include <atomic>
#include <utility>

#include "policy/lifetime/time.hpp"

namespace herdless::origin {

// Grants slots without the queue's lock. While an origin answers thousands of requests a second and
// nobody waits, there is nothing to decide, and that lock would be all that the workers wait for.
class alignas(64) FastPath {
 public:
  // Each period between two reviews has its own count of the slots that were taken in it.
  using Slot = std::atomic<size_t>*;
  struct Entry {
    Slot slot = nullptr;  // The caller must leave() it, even if it was not admitted.
    bool is_admitted = false;
  };

  // Any thread may call this. `others` counts the slots that the queue has granted.
  Entry enter(const std::atomic<size_t>& others) {
    // A sample of requests goes through the queue, to keep its accounts and the origin's health up to date.
    thread_local uint32_t arrivals = 0;
    const size_t room = room_.load();
    if (room == 0 || ++arrivals % sampled_one_in == 0) return {};
    std::atomic<size_t>& count = taken_[period_.load()];
    ++count;
    return {&count, taken() + others.load() <= room};
  }
  // Returns true if the queue may be waiting for that slot.
  bool leave(Slot slot) const { return --*slot, !is_open(); }
  bool is_open() const { return room_.load() != 0; }
  size_t taken() const { return taken_[0].load() + taken_[1].load(); }

  // The methods below need the queue's lock. This one opens the fast path for `room` requests at a time, if
  // traffic has been heavy, quick and free of failures since the last review.
  void review(uint64_t arrivals, size_t room, Time now) {
    const auto seen = static_cast<double>((arrivals - arrivals_) * (is_open() ? sampled_one_in : 1));
    const bool is_heavy = seen > least_rate * to_seconds(now - reviewed_at_) && now > reviewed_at_;
    // The queue must see a family that has turned slow, to keep it from the reserve.
    const bool is_held_long = taken_[period_ ^ 1U] > 0;
    if (!is_held_long) period_ ^= 1U;
    room_ = !std::exchange(was_closed_, false) && is_heavy && !is_held_long ? room : 0;
    arrivals_ = arrivals;
    reviewed_at_ = now;
  }
  // Returns true if it was open.
  bool close() {
    was_closed_ = true;
    return is_open() && room_.exchange(0) != 0;
  }

 private:
  static constexpr uint32_t sampled_one_in = 16;
  static constexpr double least_rate = 2000;  // Requests a second.

  std::atomic<size_t> room_{0};
  std::atomic<size_t> period_{0};
  std::array<std::atomic<size_t>, 2> taken_{};
  bool was_closed_ = false;
  uint64_t arrivals_ = 0;
  Time reviewed_at_{};
};

}  // namespace herdless::origin
