#include "origin/admission.hpp"

#include <utility>

namespace herdless::origin {
namespace {

// Every so many slots go to the oldest fill, if it has waited this long, so that none starves.
constexpr uint64_t turn_of_the_oldest = 4;
constexpr Duration old_enough = 2s;
// While slots come free this quickly, keeping some idle for the other kind of traffic gains it nothing.
constexpr Duration quick_turnover = 1s;
// Nor once the other kind has stayed away this long.
constexpr Duration long_absence = 1min;

constexpr size_t index_of(Lane lane) {
  return static_cast<size_t>(lane);
}

std::vector<std::string> urls_of(const Settings& settings) {
  std::vector<std::string> urls;
  urls.reserve(settings.replicas.size());
  for (const Endpoint& replica : settings.replicas) urls.push_back(replica.url);
  return urls;
}

template <typename Line>
Admission::Ticket* first_of(const Line& line) {
  return line.empty() ? nullptr : line.begin()->second;
}

}  // namespace

Admission::Admission(const Settings& settings)
    : fixed_limit_(settings.max_concurrency), max_queue_(settings.max_queue), health_(urls_of(settings)) {}

void Admission::set_limits(const Settings& settings, Time now) {
  const std::lock_guard lock(mutex_);
  fixed_limit_ = settings.max_concurrency;
  max_queue_ = settings.max_queue;
  dispatch(now, false);
}

void Admission::tick(Time now) {
  const std::lock_guard lock(mutex_);
  dispatch(now, false);
}

Admission::Status Admission::status() const {
  const std::lock_guard lock(mutex_);
  return {limit(), active(), queued(), health_.replicas()};
}

Admission::Line& Admission::line_of(const Ticket& ticket) {
  return ticket.lane_ == Lane::fill && ticket.waiters_ == 0 ? background_ : lines_[index_of(ticket.lane_)];
}

void Admission::enqueue(Ticket& ticket) {
  line_of(ticket).emplace(ticket.number_, &ticket);
  if (ticket.lane_ == Lane::fill)
    by_waiters_[{-static_cast<int64_t>(ticket.waiters_), ticket.number_}] = &ticket;
}

void Admission::dequeue(Ticket& ticket) {
  line_of(ticket).erase(ticket.number_);
  by_waiters_.erase({-static_cast<int64_t>(ticket.waiters_), ticket.number_});
}

void Admission::settle(Ticket& ticket, State state) {
  dequeue(ticket);
  ticket.state_ = state;
  if (ticket.wake_) ticket.wake_();
}

// Background work yields its place first, and then the longest line, so that no kind can fill the queue.
void Admission::shed_excess(Ticket& newcomer) {
  if (queued() <= max_queue_) return;
  const Line* victim = &line_of(newcomer);
  for (const Line& line : lines_) {
    if (line.size() > victim->size()) victim = &line;
  }
  if (!background_.empty()) victim = &background_;
  settle(*victim->rbegin()->second, State::queue_full);
}

Admission::Ticket* Admission::next_fill(Time now) const {
  if ((fills_admitted_ + 1) % turn_of_the_oldest == 0) {
    Ticket* oldest = first_of(lines_[index_of(Lane::fill)]);
    Ticket* background = first_of(background_);
    if (oldest == nullptr || (background != nullptr && background->number_ < oldest->number_))
      oldest = background;
    if (oldest != nullptr && now - oldest->since_ >= old_enough) return oldest;
  }
  return first_of(by_waiters_);
}

Admission::Ticket* Admission::next_pass() const {
  Ticket* pass = first_of(lines_[index_of(Lane::pass)]);
  Ticket* upload = first_of(lines_[index_of(Lane::upload)]);
  if (upload == nullptr || active_[index_of(Lane::upload)] >= std::max<size_t>(limit() / 2, 1)) return pass;
  return pass != nullptr && pass->number_ < upload->number_ ? pass : upload;
}

Admission::Ticket* Admission::next(Time now, bool lend_reserve) const {
  const size_t reserve = lend_reserve || limit() == 1 ? 0 : std::max<size_t>(limit() / 8, 1);
  const size_t fills = active_[index_of(Lane::fill)];
  const size_t passes = active() - fills;
  Ticket* fill = fills + reserve < limit() ? next_fill(now) : nullptr;
  Ticket* pass = passes + reserve < limit() ? next_pass() : nullptr;
  if (fill == nullptr || pass == nullptr) return fill != nullptr ? fill : pass;
  if (fill->waiters_ == 0 && now - fill->since_ < old_enough) return pass;
  if (fills != passes) return fills < passes ? fill : pass;
  return fill->number_ < pass->number_ ? fill : pass;
}

void Admission::dispatch(Time now, bool lend_reserve) {
  while (active() < limit()) {
    Ticket* ticket = next(now, lend_reserve);
    const auto replica = ticket != nullptr ? health_.choose(now) : std::nullopt;
    if (!replica) break;
    ++active_[index_of(ticket->lane_)];
    if (ticket->lane_ == Lane::fill) ++fills_admitted_;
    ticket->replica_ = *replica;
    ticket->since_ = now;
    settle(*ticket, State::admitted);
  }
  if (queued() == 0 || !health_.all_down()) return;
  while (!background_.empty()) settle(*first_of(background_), State::origin_down);
  for (const Line& line : lines_) {
    while (!line.empty()) settle(*first_of(line), State::origin_down);
  }
}

Admission::Ticket::Ticket(Admission& admission, Lane lane, size_t waiters, Time now)
    : admission_(admission), lane_(lane), waiters_(waiters), since_(now) {
  const std::lock_guard lock(admission_.mutex_);
  number_ = admission_.arrivals_++;
  admission_.last_seen_[lane == Lane::fill ? 0 : 1] = now;
  admission_.enqueue(*this);
  admission_.dispatch(now, false);
  if (state_ == State::queued) admission_.shed_excess(*this);
}

Admission::State Admission::Ticket::state() const {
  const std::lock_guard lock(admission_.mutex_);
  return state_;
}

void Admission::Ticket::on_change(std::function<void()> wake) {
  const std::lock_guard lock(admission_.mutex_);
  wake_ = std::move(wake);
}

void Admission::Ticket::set_waiters(size_t waiters) {
  const std::lock_guard lock(admission_.mutex_);
  if (state_ != State::queued || waiters == waiters_) return;
  admission_.dequeue(*this);
  waiters_ = waiters;
  admission_.enqueue(*this);
}

void Admission::Ticket::report(Health::Event event, size_t family, Time now) {
  const std::lock_guard lock(admission_.mutex_);
  admission_.health_.report(replica_, event, family, now);
  admission_.dispatch(now, false);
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
  const std::lock_guard lock(admission_.mutex_);
  const State before = std::exchange(state_, State::released);
  if (before == State::queued) admission_.dequeue(*this);
  if (before != State::admitted) return;
  if (render && admission_.fixed_limit_ == 0) {
    admission_.auto_limit_.add(
        {render->latency, render->overloaded, admission_.active(), admission_.queued() > 0});
  }
  --admission_.active_[index_of(lane_)];
  admission_.health_.release(replica_);
  const bool others_are_absent = admission_.last_seen_[lane_ == Lane::fill ? 1 : 0] < now - long_absence;
  admission_.dispatch(now, render && (now - since_ < quick_turnover || others_are_absent));
}

}  // namespace herdless::origin
