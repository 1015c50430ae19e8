#include "cache/budget/transit.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cache/budget/memory.hpp"

namespace herdless::cache {

void Transit::set_limit(size_t limit) {
  limit_ = limit;
  wake_next();
}

size_t Transit::used() const {
  return std::accumulate(by_purpose_.begin(), by_purpose_.end(), size_t{0});
}

// The share protects stored pages from eviction, and none is in danger while half of memory is free.
bool Transit::is_exempt(Purpose purpose, size_t bytes) const {
  const bool is_fill = purpose == Purpose::fill || purpose == Purpose::large_fill;
  return is_fill && whole_ != nullptr && whole_->used() + bytes <= whole_->limit() / 2;
}

void Transit::wake_next() {
  if (!has_waiters_) return;
  const std::lock_guard lock(mutex_);
  const auto next = std::ranges::find_if(waiters_, [](const RoomWaiter* waiter) {
    return waiter->state_.has_room_for(waiter->bytes_) ||
           (waiter->need_ == Need::whole && !waiter->state_.is_overdrawn());
  });
  if (next != waiters_.end()) (*next)->notify_();
}

Reservation::Reservation(Transit& transit, std::string_view client, Purpose purpose) {
  const size_t hash = std::hash<std::string_view>()(client) + static_cast<size_t>(purpose);
  state_ = {&transit, 0, 0, static_cast<uint16_t>(hash % Transit::client_accounts), purpose, false};
}

Reservation::Reservation(Reservation&& other) noexcept : state_(std::exchange(other.state_, {})) {}

Reservation& Reservation::operator=(Reservation&& other) noexcept {
  resize(0);
  state_ = std::exchange(other.state_, {});
  return *this;
}

size_t Reservation::State::countable(size_t size) const {
  if (transit == nullptr) return 0;
  return purpose == Purpose::tier_write ? size : size - std::min(size, Transit::allowance);
}

// What a purpose holds weighs a third more, so that it stops at three quarters of the share.
bool Reservation::State::has_room_for(size_t size) const {
  if (size <= bytes || countable(size) <= counted) return true;
  const size_t growth = countable(size) - counted;
  const size_t taken = transit->used() + growth + (transit->used(purpose) + growth) / 3;
  return taken + transit->accounts_[account] + growth <= transit->limit();
}

// Threads that pass the test at the same moment may each add one item too many, which is cheaper than a lock.
bool Reservation::try_resize(size_t bytes, Need need) {
  if (!state_.has_room_for(bytes)) {
    if (need == Need::piece || (!state_.has_overdraft && state_.is_overdrawn().exchange(true)))
      return state_.transit->is_exempt(state_.purpose, bytes);
    state_.has_overdraft = true;
  }
  resize(bytes);
  return true;
}

void Reservation::resize(size_t bytes) {
  state_.bytes = bytes;
  const size_t counted = state_.countable(bytes);
  if (state_.has_overdraft ? counted > state_.counted : counted == state_.counted) return;
  Transit& transit = *state_.transit;
  const size_t before = std::exchange(state_.counted, counted);
  // Unsigned arithmetic wraps, so these also subtract.
  transit.by_purpose_[static_cast<size_t>(state_.purpose)] += counted - before;
  transit.accounts_[state_.account] += counted - before;
  if (std::exchange(state_.has_overdraft, false)) state_.is_overdrawn() = false;
  if (counted <= before) transit.wake_next();
}

RoomWaiter::RoomWaiter(Reservation& reservation, size_t bytes, Need need, std::function<void()> notify)
    : reservation_(reservation),
      state_(reservation.state_),
      bytes_(bytes),
      need_(need),
      notify_(std::move(notify)) {
  Transit& transit = *state_.transit;
  {
    const std::lock_guard lock(transit.mutex_);
    place_ = transit.waiters_.insert(transit.waiters_.end(), this);
    transit.has_waiters_ = true;
  }
  // Room may have been freed since the caller tried.
  transit.wake_next();
}

RoomWaiter::~RoomWaiter() {
  Transit& transit = *state_.transit;
  {
    const std::lock_guard lock(transit.mutex_);
    transit.waiters_.erase(place_);
    transit.has_waiters_ = !transit.waiters_.empty();
  }
  transit.wake_next();
}

bool RoomWaiter::try_resize() {
  if (reservation_.try_resize(bytes_, need_)) return true;
  state_.transit->wake_next();
  return false;
}

}  // namespace herdless::cache
