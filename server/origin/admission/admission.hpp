#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "origin/admission/auto_limit.hpp"
#include "origin/admission/fast_path.hpp"
#include "origin/admission/ledger.hpp"
#include "origin/admission/wait_list.hpp"
#include "origin/health.hpp"
#include "origin/settings.hpp"

namespace herdless::origin {

// The one queue in front of an origin, which all workers share. It is thread-safe.
class Admission {
 public:
  class Ticket;

  enum class State { queued, admitted, shed, origin_down, released };

  struct Status {
    size_t limit;
    size_t active;
    size_t queued;
    std::vector<Health::Replica> replicas;
    std::vector<Ledger::Use> greediest_clients = {};
    std::vector<Ledger::Use> greediest_families = {};
    std::vector<Ledger::Use> greediest_agents = {};
  };

  struct Demand {
    size_t share;
    size_t active;
    size_t wanted;
    size_t slow;  // The active requests whose family is not known to be quick.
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

  // With a `fleet_limit`, the queue admits nothing until set_share() gives it a part of that limit.
  explicit Admission(const Settings& settings, size_t fleet_limit = 0);

  Demand demand(Time now);
  // `on_shortage` is called once, from any thread, when a request has to wait because the share is used up.
  void set_share(Share share, std::function<void()> on_shortage, Time now);
  void set_limits(const Settings& settings, Time now);
  // Admits or sheds the requests whose rank or deadline has changed with time.
  void tick(Time now);
  Status status(Time now);

  // Returns true if the caller is to test a connection to the replica, and then to call end_check().
  bool begin_check(size_t replica, Time now);
  // `result` is empty if the test showed nothing about the replica.
  void end_check(size_t replica, std::optional<Health::Event> result, Time now);

 private:
  // The lowest rank goes first. It holds the weighted greed, the inverse weight and the order of arrival.
  using Rank = std::tuple<double, double, uint64_t>;

  size_t limit() const {
    return std::min(fixed_limit_ != 0 ? fixed_limit_ : auto_limit_.limit(), fleet_limit_);
  }
  size_t reserve() const { return limit() == 1 ? 0 : std::max<size_t>(limit() / 8, 1); }
  size_t active() const { return active_ + fast_path_.taken(); }
  size_t room_in_fast_path() const;
  void leave_fast_path(FastPath::Slot slot, Time now);
  bool may_take_slot(const Ticket& ticket, Time now) const;
  std::optional<Rank> rank(const Ticket& ticket, Time now);
  Ticket* next_by_age(Time now) const;
  void dispatch(Time now);
  void give_up(Ticket& ticket, State state, Time now);
  void admit(Ticket& ticket, size_t replica, Time now);
  void settle(Ticket& ticket, State state);
  void shed_greediest(Ticket& newcomer, Time now);

  FastPath fast_path_;
  std::mutex mutex_;  // It guards all members below, and the tickets.
  size_t fixed_limit_;
  size_t max_queue_;
  const size_t fleet_limit_;
  size_t share_for_slow_ = SIZE_MAX;
  size_t share_;
  std::string slow_elsewhere_;
  std::function<void()> on_shortage_;
  AutoLimit auto_limit_;
  Health health_;
  Ledger ledger_;
  WaitList<Ticket> waiting_;
  std::atomic<size_t> active_{0};  // The fast path reads it without the lock.
  size_t active_uploads_ = 0;
  size_t active_by_age_ = 0;
  std::optional<Duration> usual_patience_;  // How long requests in this backlog wait before they give up.
  size_t active_not_quick_ = 0;
  const Ledger::Account* latest_family_ = nullptr;  // It is compared, never dereferenced.
  Time other_family_seen_at_ = Time::min();
  Time quick_family_seen_at_ = Time::min();
  uint64_t arrivals_ = 0;
  uint64_t admissions_ = 0;
};

// One request's position in the queue, and then its slot. Call release() before it is destroyed.
class Admission::Ticket {
 public:
  Ticket(Admission& admission, SlotRequest request, Time now);

  State state() const { return state_; }
  // `wake` is called, from any thread, when the ticket leaves the queue.
  void on_change(std::function<void()> wake);
  void set_waiters(size_t waiters);

  size_t replica() const { return replica_; }
  // Returns the number of requests at its replica now, this one included.
  size_t company() const;
  void report(Health::Event event, Time now);
  // Returns whether its replica has connected or answered since that time.
  bool has_heard_since(Time then) const;
  // Moves to a replica that has not been tried. Returns false if there is none.
  bool try_another_replica();

  struct Render {
    Duration latency;
    bool overloaded;
  };
  // Frees the slot. `max_concurrency: auto` learns from the render, if there was a complete one.
  void release(Time now, std::optional<Render> render = std::nullopt);

 private:
  friend class Admission;
  friend class WaitList<Ticket>;

  // Among requests of equal greed, the one with more weight goes first.
  double weight() const;

  Admission& admission_;
  SlotRequest request_;
  Ledger::Accounts accounts_;
  size_t position = 0;
  WaitList<Ticket>::ByAge::iterator position_by_age;
  uint64_t number_ = 0;
  Time since_;  // When it was queued, and later when it was admitted.
  std::atomic<State> state_{State::queued};
  FastPath::Slot slot_in_fast_path_ = nullptr;
  bool is_quick_ = false;  // Whether its family was known to be quick when it was admitted.
  bool is_by_age_ = false;
  size_t replica_ = 0;
  std::vector<size_t> tried_;
  std::function<void()> wake_;
};

}  // namespace herdless::origin
