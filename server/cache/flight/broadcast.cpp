#include "cache/flight/broadcast.hpp"

#include <algorithm>
#include <cassert>

namespace herdless::cache {
namespace {

// How far a relay reads ahead of its slowest reader, and the most that a reader takes at once.
constexpr uint64_t relay_window = uint64_t{256} * 1024;

}  // namespace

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
  const std::lock_guard lock(mutex_);
  set_step(next);
  progress_ = {next, std::move(opening), length, std::move(cause)};
  wake_readers();
}

void Broadcast::publish(BodyPtr body, bool last, EntryPtr stored) {
  const std::lock_guard lock(mutex_);
  if (!allowed_lag_) {
    segments_.clear();
    size_ = 0;
  }
  const uint64_t start = std::exchange(size_, size_ + body->size());
  if (size_ > start) segments_.push_back({start, size_, std::move(body)});
  if (last) {
    set_step(Step::complete);
    progress_.length = size_;
    progress_.stored = std::move(stored);
  }
  release_passed_segments();
  wake_readers();
}

void Broadcast::end(Step last, policy::Cause cause, int status, bool sent_credentials) {
  const std::lock_guard lock(mutex_);
  set_step(last);
  progress_.cause = std::move(cause);
  progress_.status = status;
  progress_.sent_credentials = sent_credentials;
  wake_readers();
}

void Broadcast::start_relaying(policy::Cause cause) {
  const std::lock_guard lock(mutex_);
  set_step(Step::relaying);
  progress_.cause = std::move(cause);
  wake_readers();
}

Broadcast::Pace Broadcast::pace(bool memory_is_short) const {
  const std::lock_guard lock(mutex_);
  if (!allowed_lag_) return Pace::go;
  if (std::all_of(seats_.begin(), seats_.end(), [](const Seat& seat) { return seat.dropped; }))
    return Pace::abandoned;
  const auto has_seat = [&](const auto& wanted) {
    return std::any_of(seats_.begin(), seats_.end(),
                       [&](const Seat& seat) { return !seat.dropped && wanted(seat); });
  };
  if (!has_seat([&](const Seat& seat) { return seat.position + relay_window > size_; })) return Pace::blocked;
  if (size_ - slowest_position() < (memory_is_short ? relay_window : *allowed_lag_)) return Pace::go;
  return has_seat([&](const Seat& seat) { return seat.position >= size_; }) ? Pace::held_up : Pace::blocked;
}

void Broadcast::drop_laggards() {
  const std::lock_guard lock(mutex_);
  for (Seat& seat : seats_) seat.dropped |= seat.position + relay_window <= size_;
  release_passed_segments();
  wake_readers();
}

void Broadcast::on_reader_progress(Waker wake) {
  const std::lock_guard lock(mutex_);
  wake_producer_ = std::move(wake);
}

uint64_t Broadcast::slowest_position() const {
  uint64_t slowest = size_;
  for (const Seat& seat : seats_) {
    if (!seat.dropped) slowest = std::min(slowest, seat.position);
  }
  return slowest;
}

void Broadcast::release_passed_segments() {
  if (!allowed_lag_) return;
  const uint64_t slowest = slowest_position();
  while (!segments_.empty() && segments_.front().end <= slowest) segments_.pop_front();
}

void Broadcast::wake_readers() const {
  for (const Seat& seat : seats_) {
    if (seat.wake) seat.wake();
  }
}

void Broadcast::tell_producer() const {
  if (wake_producer_ && (allowed_lag_ || awaits_head(progress_.step))) wake_producer_();
}

Broadcast::Reader::Reader(std::shared_ptr<Broadcast> broadcast, Role role)
    : broadcast_(std::move(broadcast)), weight_(role == Role::client ? 1 : 0) {
  const std::lock_guard lock(broadcast_->mutex_);
  seat_ = broadcast_->seats_.emplace(broadcast_->seats_.end());
  broadcast_->reader_count_ += weight_;
  broadcast_->tell_producer();
}

Broadcast::Reader::~Reader() {
  if (!broadcast_) return;
  const std::lock_guard lock(broadcast_->mutex_);
  broadcast_->seats_.erase(seat_);
  broadcast_->reader_count_ -= weight_;
  broadcast_->tell_producer();
}

void Broadcast::Reader::on_change(Waker wake) {
  const std::lock_guard lock(broadcast_->mutex_);
  seat_->wake = std::move(wake);
}

void Broadcast::Reader::skip_to(uint64_t position) {
  const std::lock_guard lock(broadcast_->mutex_);
  seat_->position = position;
  broadcast_->tell_producer();
}

Broadcast::Piece Broadcast::Reader::read() {
  const std::lock_guard lock(broadcast_->mutex_);
  const Step step = broadcast_->progress_.step;
  const bool complete = step == Step::complete;
  uint64_t& position = seat_->position;
  if (seat_->dropped) return {Piece::State::broken, {}, {}};
  if (position >= broadcast_->size_) {
    if (!has_ended(step)) return {};
    return {complete ? Piece::State::last : Piece::State::broken, {}, {}};
  }
  const auto& segments = broadcast_->segments_;
  const Segment& segment = *std::partition_point(
      segments.begin(), segments.end(), [&](const Segment& earlier) { return earlier.end <= position; });
  const uint64_t size = std::min(segment.end - position, relay_window);
  const http::Bytes bytes = segment.body->bytes(position - segment.start, size);
  position += size;
  broadcast_->tell_producer();
  return {complete && position == broadcast_->size_ ? Piece::State::last : Piece::State::more, bytes,
          segment.body};
}

}  // namespace herdless::cache
