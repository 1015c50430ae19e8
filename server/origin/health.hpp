#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "origin/blame.hpp"
#include "origin/settings.hpp"

namespace herdless::origin {

// Which replicas of an origin get requests, and how many. Not thread-safe.
//
// A replica that cannot be reached, or fails where the others succeed, is taken out. After a pause it gets
// one request as a probe, and if that succeeds it may have one at a time, and one more for each answer and
// each quarter second, so that its return does not bring it a herd.
class Health {
 public:
  enum class Event {
    connected,
    unreachable,
    answered,
    failed,  // connected, and then a timeout, a broken answer, 500, or 502 to 504
  };

  struct Replica {
    std::string url;
    size_t outstanding = 0;
    size_t allowance = SIZE_MAX;
    int failures = 0;  // to connect, in a row
    bool down = false;
    bool was_unreachable = false;  // If so, one connection proves that it is back.
    Duration pause{};
    Time probe_at;
    Time back_at;
    Time heard_at = Time::min();  // when it last took a connection or answered
    Time awaited_since{};         // its last answer, or the first request after a time with none
    uint32_t latest = 0;  // a bit for each of its last answers, the newest lowest, which is set if it failed
    Time answered_at = Time::min();  // when it last answered a request, or failed to
    Time tried_at = Time::min();     // when a request or a check last showed anything about it
    std::optional<Time> check_began_at;

    // Gives one word for an operator to read.
    std::string_view state(Time now) const;
  };

  explicit Health(const std::vector<Endpoint>& replicas);

  // Gives the replica with the fewest requests outstanding, of those that may take another.
  std::optional<size_t> choose(Time now);
  // As choose(), for a request that has failed to connect to `tried`. It may exceed an allowance.
  std::optional<size_t> choose_other(const std::vector<size_t>& tried);
  void release(size_t replica) { --replicas_[replica].outstanding; }
  void report(size_t replica, Event event, size_t family, Time now);
  // A check is a connection with no request. It is due if nothing has shown the replica's state for a second.
  bool begin_check(size_t replica, Time now);
  void end_check(size_t replica, std::optional<Event> result, Time now);

  bool all_down() const { return std::ranges::all_of(replicas_, &Replica::down); }
  const std::vector<Replica>& replicas() const { return replicas_; }

 private:
  void take_out(Replica& replica, bool unreachable, Time now);

  std::vector<Replica> replicas_;
  Blame blame_;
  size_t turn_ = 0;  // breaks ties
};

}  // namespace herdless::origin
