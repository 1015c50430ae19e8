#include "cache/flight/broadcast.hpp"

#include <algorithm>
#include <cassert>

namespace herdless::cache {

void Broadcast::announce(std::unique_lock<std::mutex>& lock) {
  Segments passed;
  while (allowed_lag_ && !segments_.empty() && segments_.begin()->first <= slowest_position())
    passed.insert(segments_.extract(segments_.begin()));
  std::shared_ptr<ThreadWaiters> waiters = thread_waiters_;
  lock.unlock();
  for (; waiters; waiters = waiters->next) {
    // Most flights have one reader, on the producer's own thread, and need no message to reach it.
    if (waiters->id == std::this_thread::get_id() && waiters->wakers.size() <= 1) {
      for (const Waker& wake : waiters->wakers) wake();
    } else if (!waiters->is_posted.exchange(true)) {
      waiters->post([waiters] {
        waiters->is_posted.exchange(false);
        for (const Waker& wake : waiters->wakers) wake();
      });
    }
  }
}

Progress Broadcast::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void Broadcast::set_step(Step next) {
  assert(may_move(progress_.step, next));
  step_ = progress_.step = next;
  // A reader that fell behind while everything was being kept may stay as far behind.
  if (next == Step::relaying) allowed_lag_ = size_ + relay_window;
}

void Broadcast::move_to(Step next) {
  const std::lock_guard lock(mutex_);
  set_step(next);
  tell_producer();
}

void Broadcast::open(Step next, std::shared_ptr<const Opening> opening, std::optional<uint64_t> length,
                     policy::Cause cause) {
  std::unique_lock lock(mutex_);
  set_step(next);
  progress_ = {next, std::move(opening), length, std::move(cause)};
  announce(lock);
}

void Broadcast::publish(BodyPtr body, bool last, EntryPtr stored) {
  Segments replaced;  // They are freed after the lock is released.
  std::unique_lock lock(mutex_);
  if (!allowed_lag_) segments_.swap(replaced);
  const uint64_t start = allowed_lag_ ? size_ : 0;
  size_ = start + body->size();
  if (size_ > start) segments_[size_] = {start, std::move(body)};
  if (last) {
    set_step(Step::complete);
    progress_.length = size_;
    progress_.stored = std::move(stored);
  }
  announce(lock);
}

void Broadcast::end(Step last, policy::Cause cause, int status, bool sent_credentials) {
  std::unique_lock lock(mutex_);
  set_step(last);
  progress_.cause = std::move(cause);
  progress_.status = status;
  progress_.sent_credentials = sent_credentials;
  announce(lock);
}

Broadcast::Pace Broadcast::pace(bool memory_is_short) const {
  const std::lock_guard lock(mutex_);
  if (!allowed_lag_) return Pace::go;
  if (positions_.empty()) return Pace::abandoned;
  const uint64_t foremost = positions_.rbegin()->first;
  if (foremost + (memory_is_short ? 1 : relay_window) <= size_) return Pace::blocked;
  if (size_ - slowest_position() < (memory_is_short ? relay_window : *allowed_lag_)) return Pace::go;
  return foremost >= size_ ? Pace::held_up : Pace::blocked;
}

uint64_t Broadcast::bytes_kept() const {
  const std::lock_guard lock(mutex_);
  return segments_.empty() ? 0 : size_ - segments_.begin()->second.start;
}

void Broadcast::drop_laggards() {
  std::unique_lock lock(mutex_);
  if (size_ >= relay_window) dropped_below_ = size_ - relay_window + 1;
  positions_.erase(positions_.begin(), positions_.lower_bound(dropped_below_));
  announce(lock);
}

void Broadcast::on_reader_progress(Waker wake) {
  const std::lock_guard lock(mutex_);
  wake_producer_ = std::move(wake);
}

void Broadcast::tell_producer() const {
  if (wake_producer_ && (allowed_lag_ || awaits_head(progress_.step))) wake_producer_();
}

Broadcast::Reader::Reader(std::shared_ptr<Broadcast> broadcast, Role role)
    : broadcast_(std::move(broadcast)), weight_(role == Role::client ? 1 : 0) {
  const std::lock_guard lock(broadcast_->mutex_);
  ++broadcast_->positions_[position_];
  broadcast_->reader_count_ += weight_;
  broadcast_->tell_producer();
}

Broadcast::Reader::~Reader() {
  if (!broadcast_) return;
  if (own_thread_ != nullptr) own_thread_->wakers.erase(waker_);
  const std::lock_guard lock(broadcast_->mutex_);
  if (!is_dropped()) leave_position();
  broadcast_->reader_count_ -= weight_;
  broadcast_->tell_producer();
}

void Broadcast::Reader::on_change(const Post& thread, Waker wake) {
  if (own_thread_ == nullptr) {
    const std::lock_guard lock(broadcast_->mutex_);
    std::shared_ptr<ThreadWaiters>& first = broadcast_->thread_waiters_;
    ThreadWaiters* own = first.get();
    while (own != nullptr && own->thread != &thread) own = own->next.get();
    if (own == nullptr) own = (first = std::make_shared<ThreadWaiters>(thread, first)).get();
    waker_ = own->wakers.emplace(own->wakers.end());
    own_thread_ = own;
  }
  *waker_ = std::move(wake);
}

void Broadcast::Reader::leave_position() {
  const auto here = broadcast_->positions_.find(position_);
  if (--here->second == 0) broadcast_->positions_.erase(here);
}

void Broadcast::Reader::move_to(uint64_t position) {
  ++broadcast_->positions_[position];
  leave_position();
  position_ = position;
  broadcast_->tell_producer();
}

bool Broadcast::Reader::skip_to(uint64_t position) {
  const std::lock_guard lock(broadcast_->mutex_);
  return !is_cut_off() && (move_to(position), true);
}

uint64_t Broadcast::Reader::first_kept() const {
  const std::lock_guard lock(broadcast_->mutex_);
  return broadcast_->allowed_lag_ ? broadcast_->slowest_position() : 0;
}

Broadcast::Piece Broadcast::Reader::read(uint64_t most) {
  using State = Piece::State;
  const std::lock_guard lock(broadcast_->mutex_);
  const Step step = broadcast_->progress_.step;
  if (is_cut_off()) return {State::broken};
  if (position_ >= broadcast_->size_)
    return {step == Step::complete ? State::last : has_ended(step) ? State::broken : State::wait};
  const auto found = broadcast_->segments_.upper_bound(position_);
  // This reader has joined a relay too late.
  if (found == broadcast_->segments_.end() || position_ < found->second.start) return {State::broken};
  const auto& [start, body] = found->second;
  const http::Bytes bytes =
      body->bytes(position_ - start, std::min({found->first - position_, relay_window, most}));
  move_to(position_ + bytes.size);
  return {step == Step::complete && position_ == broadcast_->size_ ? State::last : State::more, bytes, body};
}

}  // namespace herdless::cache
