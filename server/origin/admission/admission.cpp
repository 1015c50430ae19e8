#include "origin/admission/admission.hpp"

#include <algorithm>
#include <utility>

#include "http/text/hash.hpp"

namespace herdless::origin {
namespace {

// A fetch with this many waiters is urgent, and goes ahead of the others.
constexpr size_t many_waiters = 4;
// Every fourth admission goes to the oldest request that has waited `long_enough`, up to a quarter of the
// slots. So no request starves, even if its greed is misjudged.
constexpr uint64_t fair_turn = 4;
constexpr Duration long_enough = 2s;

// A family that frees its slots this quickly may use the reserved slots too.
constexpr Duration quick_hold = 1s;
// A family that holds them longer than this never gets the reserve.
constexpr Duration long_hold = 10s;
// A family between the two gets the reserve once no other family has asked for this long.
constexpr Duration long_absence = 1min;

constexpr size_t sampled_for_shedding = 32;
// A backlog is shed just before it times out, so that its client is told to come back later.
constexpr Duration last_moment = 500ms;
constexpr size_t least_backlog = 16;

constexpr size_t greediest_named = 5;

bool is_quick(const Ledger::Account& family, Time now) {
  return family.has_rendered() && family.hold(now) < quick_hold;
}

bool is_new(const Ledger::Account& family) {
  return !family.has_rendered() && family.running() == 0;
}

}  // namespace

Admission::Admission(const Settings& settings, size_t fleet_limit)
    : fixed_limit_(settings.max_concurrency),
      max_queue_(settings.max_queue),
      fleet_limit_(fleet_limit != 0 ? fleet_limit : SIZE_MAX),
      share_(fleet_limit != 0 ? 0 : SIZE_MAX),
      health_(settings.replicas) {}

Admission::Demand Admission::demand(Time now) {
  const std::lock_guard lock(mutex_);
  Demand demand{share_, active_, std::min(active_ + waiting_.size(), limit()), active_not_quick_};
  // The other nodes run at most `fleet_limit_` families, so one more than that includes one that is new to
  // all.
  size_t new_families = 0;
  for (const auto& [key, family] : ledger_.families()) {
    if (is_quick(family, now)) {
      demand.has_quick_waiting |= family.queued() > 0;
    } else if (family.running() > 0) {
      demand.slow_families += ' ' + family.id();
    } else if (is_new(family) && family.queued() > 0 && new_families++ <= fleet_limit_) {
      demand.new_families += ' ' + family.id();
    }
  }
  return demand;
}

void Admission::set_share(Share share, std::function<void()> on_shortage, Time now) {
  const std::lock_guard lock(mutex_);
  share_ = share.slots;
  if (share_for_slow_ != share.for_slow || slow_elsewhere_ != share.slow_elsewhere) waiting_.rank_again();
  share_for_slow_ = share.for_slow;
  slow_elsewhere_ = std::move(share.slow_elsewhere);
  on_shortage_ = nullptr;
  dispatch(now);
  // If requests are waiting now, the caller has seen them in demand().
  if (waiting_.size() == 0) on_shortage_ = std::move(on_shortage);
}

void Admission::set_limits(const Settings& settings, Time now) {
  const std::lock_guard lock(mutex_);
  fixed_limit_ = settings.max_concurrency;
  max_queue_ = settings.max_queue;
  fast_path_.close();
  waiting_.rank_again();
  dispatch(now);
}

void Admission::tick(Time now) {
  const std::lock_guard lock(mutex_);
  const auto is_expiring = [&](const Ticket* ticket) {
    const size_t backlog = std::max(ticket->accounts_.client->queued(), ticket->accounts_.section->queued());
    return ticket->request_.waiters == 1 && now + last_moment >= ticket->request_.waiter_gives_up_at &&
           backlog >= std::max(least_backlog, waiting_.size() / 4);
  };
  std::vector<Ticket*> expiring;
  std::ranges::copy_if(waiting_.oldest_first(), std::back_inserter(expiring), is_expiring);
  for (Ticket* ticket : expiring) give_up(*ticket, State::shed, now);
  if (waiting_.size() == 0) usual_patience_.reset();
  fast_path_.review(arrivals_, room_in_fast_path(), now);
  waiting_.rank_again();
  dispatch(now);
}

// The fast path stays closed with several replicas, a fleet or `auto`, since each must see every request. It
// leaves the reserve free, which also covers a slot that the queue grants at the same moment.
size_t Admission::room_in_fast_path() const {
  const Health::Replica& replica = health_.replicas().front();
  const bool is_plain = health_.replicas().size() == 1 && fixed_limit_ > 1 && fleet_limit_ == SIZE_MAX;
  const bool is_free = waiting_.size() == 0 && !replica.down && replica.allowance >= limit();
  return is_plain && is_free ? limit() - reserve() : 0;
}

void Admission::leave_fast_path(FastPath::Slot slot, Time now) {
  if (!fast_path_.leave(slot)) return;
  const std::lock_guard lock(mutex_);
  waiting_.reconsider();
  dispatch(now);
}

Admission::Status Admission::status(Time now) {
  const std::lock_guard lock(mutex_);
  Status status{limit(), active(), waiting_.size(), health_.replicas()};
  status.greediest_clients = ledger_.greediest_clients(greediest_named, now);
  status.greediest_families = ledger_.greediest_families(greediest_named, now);
  status.greediest_agents = ledger_.greediest_agents(greediest_named, now);
  return status;
}

bool Admission::begin_check(size_t replica, Time now) {
  const std::lock_guard lock(mutex_);
  return health_.begin_check(replica, now);
}

void Admission::end_check(size_t replica, std::optional<Health::Event> result, Time now) {
  const std::lock_guard lock(mutex_);
  if (result == Health::Event::unreachable) fast_path_.close();
  health_.end_check(replica, result, now);
  dispatch(now);
}

bool Admission::may_take_slot(const Ticket& ticket, Time now) const {
  const SlotRequest& request = ticket.request_;
  if (request.route_limit != 0 && ticket.accounts_.route->running() >= request.route_limit) return false;
  if (request.lane == Lane::upload && active_uploads_ >= std::max<size_t>(limit() / 2, 1)) return false;

  const Ledger::Account& family = *ticket.accounts_.family;
  if (is_quick(family, now)) return true;
  // The fleet's reserve is for a family that no node has yet seen to be slow.
  if (active_not_quick_ >= share_for_slow_ &&
      (!is_new(family) || slow_elsewhere_.find(family.id()) != std::string::npos))
    return false;
  if (std::max(active_not_quick_, family.running()) + fast_path_.taken() + reserve() < limit()) return true;
  // Several slow families could take the reserve one slot each, so the last one stays with quick families.
  const bool is_last = reserve() > 1 && active_not_quick_ + 1 >= limit();
  if (family.hold(now) >= long_hold || (is_last && now - long_absence < quick_family_seen_at_)) return false;
  const bool is_alone =
      family.has_rendered() && latest_family_ == &family && other_family_seen_at_ < now - long_absence;
  return is_alone || family.running() < std::max<size_t>(reserve() / 2, 1);
}

double Admission::Ticket::weight() const {
  if (request_.waiters == 0) return 0.25;
  return static_cast<double>(request_.waiters) * (request_.is_known_page ? 2 : 1);
}

std::optional<Admission::Rank> Admission::rank(const Ticket& ticket, Time now) {
  if (!may_take_slot(ticket, now)) return std::nullopt;
  const double greed = ledger_.greed(ticket.accounts_, now);
  const double inverse_weight = 1 / ticket.weight();
  const Duration waited = now - ticket.since_;

  // Many waiters make a fetch urgent, unless its client is busy: a crawler may ask for each page many times.
  const size_t waiters = ticket.request_.waiters;
  const bool is_urgent = now >= ticket.request_.urgent_from ||
                         (waiters >= many_waiters && !ledger_.has_busy_client(ticket.accounts_, now));
  // Requests that are about to time out go last. Otherwise a lasting backlog would spend every render on a
  // client who leaves before it ends.
  const bool is_late = !is_urgent && usual_patience_ &&
                       waited + ticket.accounts_.family->hold(now) > scaled(*usual_patience_, 0.9);
  return Rank{is_urgent ? -1 : greed * inverse_weight, inverse_weight,
              ticket.number_ + (is_late ? arrivals_ : 0)};
}

// Age is not part of the rank, since the ranking would then be redone whenever the oldest request gives up.
Admission::Ticket* Admission::next_by_age(Time now) const {
  if ((admissions_ + 1) % fair_turn != 0 || active_by_age_ >= std::max<size_t>(limit() / fair_turn, 1))
    return nullptr;
  for (Ticket* ticket : waiting_.oldest_first()) {
    if (now - ticket->since_ < long_enough) break;
    if (may_take_slot(*ticket, now)) return ticket;
  }
  return nullptr;
}

void Admission::dispatch(Time now) {
  const auto rank_now = [&](const Ticket& ticket) { return rank(ticket, now); };
  while (active() < std::min(limit(), share_) && waiting_.size() > 0) {
    // A lone request needs no rank.
    const bool is_lone = waiting_.size() == 1 && may_take_slot(waiting_[0], now);
    Ticket* ticket = is_lone ? &waiting_[0] : waiting_.best(rank_now);
    const auto replica = ticket != nullptr ? health_.choose(now) : std::nullopt;
    if (!replica) break;
    if (Ticket* oldest = next_by_age(now)) ticket = oldest, ticket->is_by_age_ = true;
    admit(*ticket, *replica, now);
  }
  if (waiting_.size() > 0 && active_ >= share_ && on_shortage_) std::exchange(on_shortage_, nullptr)();
  while (waiting_.size() > 0 && health_.all_down()) settle(waiting_[0], State::origin_down);
}

void Admission::admit(Ticket& ticket, size_t replica, Time now) {
  ticket.is_quick_ = is_quick(*ticket.accounts_.family, now);
  if (ticket.is_quick_) quick_family_seen_at_ = now;
  ticket.replica_ = replica;
  ticket.since_ = now;
  ++admissions_;
  ++active_;
  active_by_age_ += ticket.is_by_age_ ? 1 : 0;
  active_uploads_ += ticket.request_.lane == Lane::upload ? 1 : 0;
  active_not_quick_ += ticket.is_quick_ ? 0 : 1;
  settle(ticket, State::admitted);
  ledger_.start(ticket.accounts_, now);
}

void Admission::give_up(Ticket& ticket, State state, Time now) {
  const Duration waited = now - ticket.since_;
  const Duration usual = usual_patience_.value_or(waited);
  if (waited >= long_enough) usual_patience_ = usual + (waited - usual) / 8;
  settle(ticket, state);
}

void Admission::settle(Ticket& ticket, State state) {
  waiting_.remove(ticket);
  ledger_.leave_queue(ticket.accounts_, state == State::shed);
  ticket.state_ = state;
  if (ticket.wake_ && state != State::released) ticket.wake_();
}

// The client with the longest backlog fills much of the queue, so a small sample of the queue finds it.
void Admission::shed_greediest(Ticket& newcomer, Time now) {
  const auto excess = [&](const Ticket& ticket) {
    const bool is_urgent = now >= ticket.request_.urgent_from;
    return std::pair(is_urgent ? 0 : Ledger::backlog(ticket.accounts_) / ticket.weight(), ticket.number_);
  };
  Ticket* victim = &newcomer;
  const size_t stride = waiting_.size() / sampled_for_shedding + 1;
  for (size_t position = arrivals_ % stride; position < waiting_.size(); position += stride) {
    if (excess(waiting_[position]) > excess(*victim)) victim = &waiting_[position];
  }
  settle(*victim, State::shed);
}

Admission::Ticket::Ticket(Admission& admission, SlotRequest request, Time now)
    : admission_(admission), request_(std::move(request)), since_(now) {
  if ((request_.lane == Lane::fill || request_.lane == Lane::pass) && request_.route_limit == 0) {
    const FastPath::Entry entry = admission_.fast_path_.enter(admission_.active_);
    if (entry.is_admitted) {
      slot_in_fast_path_ = entry.slot;
      state_ = State::admitted;
      return;
    }
    if (entry.slot != nullptr) admission_.leave_fast_path(entry.slot, now);
  }
  const std::lock_guard lock(admission_.mutex_);
  if (request_.lane == Lane::long_poll || request_.lane == Lane::observed) {
    auto replica = admission_.health_.choose(now);
    if (!replica) replica = admission_.health_.choose_other({});
    replica_ = replica.value_or(0);
    state_ = replica ? State::admitted : State::origin_down;
    if (!replica || request_.lane == Lane::long_poll) return;
    accounts_ = admission_.ledger_.enqueue(request_, now);
    admission_.ledger_.leave_queue(accounts_, false);
    admission_.ledger_.start(accounts_, now);
    return;
  }
  number_ = admission_.arrivals_++;
  accounts_ = admission_.ledger_.enqueue(request_, now);
  const Ledger::Account* family_before = std::exchange(admission_.latest_family_, accounts_.family);
  if (family_before != nullptr && family_before != accounts_.family) admission_.other_family_seen_at_ = now;
  admission_.waiting_.add(*this);
  admission_.dispatch(now);
  // The queue dispatches again, since the open fast path does not report a slot that came free just now.
  if (state_ == State::queued && admission_.fast_path_.close())
    admission_.waiting_.reconsider(), admission_.dispatch(now);
  if (state_ == State::queued && admission_.waiting_.size() > admission_.max_queue_)
    admission_.shed_greediest(*this, now);
}

void Admission::Ticket::on_change(std::function<void()> wake) {
  const std::lock_guard lock(admission_.mutex_);
  wake_ = std::move(wake);
}

void Admission::Ticket::set_waiters(size_t waiters) {
  const std::lock_guard lock(admission_.mutex_);
  if (state_ != State::queued || waiters == request_.waiters) return;
  if (waiters > request_.waiters) request_.waiter_gives_up_at = Time::max();
  request_.waiters = waiters;
  admission_.waiting_.shortlist(*this);
}

void Admission::Ticket::report(Health::Event event, Time now) {
  const bool is_good = event == Health::Event::connected || event == Health::Event::answered;
  if (is_good && slot_in_fast_path_ != nullptr && admission_.fast_path_.is_open()) return;
  const size_t family = http::keyed_hash(request_.route) ^ http::keyed_hash(request_.family);
  const std::lock_guard lock(admission_.mutex_);
  if (!is_good) admission_.fast_path_.close();
  admission_.health_.report(replica_, event, family, now);
  admission_.dispatch(now);
}

size_t Admission::Ticket::company() const {
  const std::lock_guard lock(admission_.mutex_);
  return admission_.health_.replicas()[replica_].outstanding + admission_.fast_path_.taken();
}

bool Admission::Ticket::has_heard_since(Time then) const {
  const std::lock_guard lock(admission_.mutex_);
  return admission_.health_.replicas()[replica_].heard_at > then;
}

bool Admission::Ticket::try_another_replica() {
  const std::lock_guard lock(admission_.mutex_);
  tried_.push_back(replica_);
  const auto other = admission_.health_.choose_other(tried_);
  if (other) admission_.health_.release(std::exchange(replica_, *other));
  return other.has_value();
}

void Admission::Ticket::release(Time now, std::optional<Render> render) {
  Admission& queue = admission_;
  if (state_ == State::released) return;
  if (slot_in_fast_path_ != nullptr)
    return state_ = State::released, queue.leave_fast_path(slot_in_fast_path_, now);
  const std::lock_guard lock(queue.mutex_);
  if (state_ == State::queued) queue.give_up(*this, State::released, now);
  if (state_.exchange(State::released) != State::admitted) return;
  queue.health_.release(replica_);
  if (request_.lane == Lane::long_poll) return;
  if (request_.lane == Lane::observed) {
    queue.ledger_.finish(accounts_, since_, now);
    // After a reload out of observe mode, a queued request may be waiting for this one to leave its route.
    queue.waiting_.reconsider();
    return queue.dispatch(now);
  }

  if (render && queue.fixed_limit_ == 0) {
    const bool is_saturated = queue.waiting_.size() > 0 && queue.active_ + queue.reserve() >= queue.limit();
    queue.auto_limit_.add({render->latency, render->overloaded, queue.active_, is_saturated});
  }
  --queue.active_;
  queue.active_by_age_ -= is_by_age_ ? 1 : 0;
  queue.active_uploads_ -= request_.lane == Lane::upload ? 1 : 0;
  queue.active_not_quick_ -= is_quick_ ? 0 : 1;
  queue.ledger_.finish(accounts_, since_, now);
  if (!is_quick_ || request_.route_limit != 0 || accounts_.family->queued() > 0) queue.waiting_.reconsider();
  queue.dispatch(now);
}

}  // namespace herdless::origin
