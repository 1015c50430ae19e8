#pragma once

#include <array>
#include <functional>
#include <map>
#include <mutex>

#include "origin/auto_limit.hpp"
#include "origin/health.hpp"
#include "origin/settings.hpp"

namespace herdless::origin {

enum class Lane {
  fill,  // a shared fetch; with no waiters, it is background work
  pass,
  upload,  // a pass whose client may keep it waiting for a large body
};

// The one queue in front of an origin, for all workers. Thread-safe.
class Admission {
 public:
  class Ticket;
  enum class State { queued, admitted, queue_full, origin_down, released };

  struct Status {
    size_t limit;
    size_t active;
    size_t queued;
    std::vector<Health::Replica> replicas;
  };

  explicit Admission(const Settings& settings);

  void set_limits(const Settings& settings, Time now);
  // Admits what the passing of time alone allows.
  void tick(Time now);
  Status status() const;

 private:
  static constexpr size_t lane_count = 3;
  using Line = std::map<uint64_t, Ticket*>;  // oldest first

  size_t limit() const { return fixed_limit_ != 0 ? fixed_limit_ : auto_limit_.limit(); }
  size_t queued() const {
    return background_.size() + lines_[0].size() + lines_[1].size() + lines_[2].size();
  }
  size_t active() const { return active_[0] + active_[1] + active_[2]; }
  Line& line_of(const Ticket& ticket);
  void enqueue(Ticket& ticket);
  void dequeue(Ticket& ticket);
  void settle(Ticket& ticket, State state);
  void shed_excess(Ticket& newcomer);
  Ticket* next_fill(Time now) const;
  Ticket* next_pass() const;
  Ticket* next(Time now, bool lend_reserve) const;
  void dispatch(Time now, bool lend_reserve);

  mutable std::mutex mutex_;  // guards all below, and the tickets
  size_t fixed_limit_;
  size_t max_queue_;
  AutoLimit auto_limit_;
  Health health_;
  std::array<size_t, lane_count> active_{};
  std::array<Line, lane_count> lines_;
  Line background_;
  std::map<std::pair<int64_t, uint64_t>, Ticket*> by_waiters_;  // the fills again, most waiters first
  std::array<Time, 2> last_seen_{Time::min(), Time::min()};     // a fill, and any other request
  uint64_t arrivals_ = 0;
  uint64_t fills_admitted_ = 0;
};

// One request's place in the queue, and then its slot. It must be released before it goes.
class Admission::Ticket {
 public:
  Ticket(Admission& admission, Lane lane, size_t waiters, Time now);
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  State state() const;
  // `wake` is called, from any thread, when the ticket leaves the queue.
  void on_change(std::function<void()> wake);
  void set_waiters(size_t waiters);

  size_t replica() const { return replica_; }
  void report(Health::Event event, size_t family, Time now);
  // Whether its replica has shown since then that it is alive.
  bool has_heard_since(Time then) const;
  // Moves to a replica that has not been tried. False if there is none.
  bool try_another_replica();

  struct Render {
    Duration latency;
    bool overloaded;
  };
  // A render that was seen to its end teaches `max_concurrency: auto`.
  void release(Time now, std::optional<Render> render = std::nullopt);

 private:
  friend class Admission;
  Admission& admission_;
  Lane lane_;
  size_t waiters_;
  uint64_t number_ = 0;
  Time since_;  // when it was queued, and later when it was admitted
  State state_ = State::queued;
  size_t replica_ = 0;
  std::vector<size_t> tried_;
  std::function<void()> wake_;
};

}  // namespace herdless::origin
