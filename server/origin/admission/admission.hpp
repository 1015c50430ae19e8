#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "origin/admission/auto_limit.hpp"
#include "origin/admission/bypass.hpp"
#include "origin/admission/ledger.hpp"
#include "origin/admission/line.hpp"
#include "origin/health.hpp"
#include "origin/settings.hpp"

namespace herdless::origin {

// The one queue in front of an origin, for all workers. Thread-safe.
class Admission {
 public:
  class Ticket;

  enum class State { queued, admitted, shed, origin_down, released };

  struct Status {
    size_t limit;
    size_t active;
    size_t queued;
    std::vector<Health::Replica> replicas;
    std::vector<Ledger::Use> greediest_clients;
    std::vector<Ledger::Use> greediest_families;
  };

  struct Demand {
    size_t share;
    size_t active;
    size_t wanted;
    size_t slow;  // of the active, those whose family is not known to be quick
    bool has_quick_waiting = false;
    // These two are lists of family ids, each after a space.
    std::string slow_families = {};  // The families of the `slow` requests.
    std::string new_families = {};   // The waiting families that have had no slot on this node.
  };

  struct Share {
    size_t slots;
    size_t for_slow = SIZE_MAX;
    std::string slow_elsewhere = {};  // Those of `new_families` that hold slots on another node.
  };

  // With `fleet_limit`, it admits nothing until it has been given a share of that.
  explicit Admission(const Settings& settings, size_t fleet_limit = 0);

  Demand demand(Time now);
  // `short_of_it` is called once, from any thread, when a request has to wait for the share alone.
  void set_share(Share share, std::function<void()> short_of_it, Time now);
  void set_limits(const Settings& settings, Time now);
  // Admits and sheds what the passing of time alone calls for.
  void tick(Time now);
  Status status(Time now);

 private:
  // The lowest goes first: by the first figure, by the second, and then by arrival.
  using Rank = std::tuple<double, double, uint64_t>;

  size_t limit() const {
    return std::min(fixed_limit_ != 0 ? fixed_limit_ : auto_limit_.limit(), fleet_limit_);
  }
  size_t reserve() const { return limit() == 1 ? 0 : std::max<size_t>(limit() / 8, 1); }
  size_t active() const { return active_ + bypass_.taken(); }
  size_t room_in_bypass() const;
  void leave_bypass(Bypass::Slot slot, Time now);
  bool may_take_slot(const Ticket& ticket, Time now) const;
  std::optional<Rank> rank(const Ticket& ticket, Time now);
  Ticket* next_by_age(Time now) const;
  void dispatch(Time now);
  void note_giving_up(const Ticket& ticket, Time now);
  void admit(Ticket& ticket, size_t replica, Time now);
  void settle(Ticket& ticket, State state);
  void shed_greediest(Ticket& newcomer, Time now);

  Bypass bypass_;
  std::mutex mutex_;  // guards all below, and the tickets
  size_t fixed_limit_;
  size_t max_queue_;
  const size_t fleet_limit_;
  size_t share_for_slow_ = SIZE_MAX;
  size_t share_;
  std::string slow_elsewhere_;
  std::function<void()> short_of_share_;
  AutoLimit auto_limit_;
  Health health_;
  Ledger ledger_;
  Line<Ticket> line_;
  std::atomic<size_t> active_{0};  // the bypass reads it
  size_t active_uploads_ = 0;
  size_t active_by_age_ = 0;
  std::optional<Duration> patience_;  // how long those who left the present backlog had waited
  size_t active_not_quick_ = 0;
  const Ledger::Account* latest_family_ = nullptr;  // only compared
  Time other_family_seen_at_ = Time::min();
  uint64_t arrivals_ = 0;
  uint64_t admissions_ = 0;
};

// One request's place in the queue, and then its slot. It must be released before it goes.
class Admission::Ticket {
 public:
  Ticket(Admission& admission, Claim claim, Time now);
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;

  State state() const { return state_; }
  // `wake` is called, from any thread, when the ticket leaves the queue.
  void on_change(std::function<void()> wake);
  void set_waiters(size_t waiters);

  size_t replica() const { return replica_; }
  // The requests at its replica now, itself included.
  size_t company() const;
  void report(Health::Event event, Time now);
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
  friend class Line<Ticket>;

  // How much it counts against others of the same greed.
  double weight() const;

  Admission& admission_;
  Claim claim_;
  Ledger::Accounts accounts_;
  size_t place = 0;
  Line<Ticket>::ByAge::iterator place_by_age;
  uint64_t number_ = 0;
  Time since_;  // when it was queued, and later when it was admitted
  std::atomic<State> state_{State::queued};
  Bypass::Slot slot_in_bypass_ = nullptr;
  bool is_quick_ = false;
  bool is_by_age_ = false;  // as far as was known when it was admitted
  size_t replica_ = 0;
  std::vector<size_t> tried_;
  std::function<void()> wake_;
};

}  // namespace herdless::origin
