#include "cache/flight/broadcast.hpp"

#include <algorithm>
#include <cassert>

namespace herdless::cache {

// Holds the lock for a change that readers must hear of. They are woken, and what they have all passed is
// freed, once it is released.
class Broadcast::Change {
 public:
  explicit Change(Broadcast& broadcast) : broadcast_(broadcast), lock_(broadcast.mutex_) {}
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;

  ~Change() {
    if (broadcast_.allowed_lag_) release_through(broadcast_.slowest_position());
    std::shared_ptr<ThreadWaiters> waiters = broadcast_.thread_waiters_;
    lock_.unlock();
    for (; waiters; waiters = waiters->next) {
      if (waiters->is_posted.exchange(true)) continue;
      waiters->post([waiters] {
        waiters->is_posted.exchange(false);
        for (const Waker& wake : waiters->wakers) wake();
      });
    }
  }

  void release_through(uint64_t position) {
    std::deque<Segment>& segments = broadcast_.segments_;
    for (; !segments.empty() && segments.front().end <= position; segments.pop_front())
      released_.push_back(std::move(segments.front().body));
  }

 private:
  Broadcast& broadcast_;
  std::vector<BodyPtr> released_;
  std::unique_lock<std::mutex> lock_;
};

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
  const Change change(*this);
  set_step(next);
  progress_ = {next, std::move(opening), length, std::move(cause)};
}

void Broadcast::publish(BodyPtr body, bool last, EntryPtr stored) {
  Change change(*this);
  if (!allowed_lag_) change.release_through(std::exchange(size_, 0));
  const uint64_t start = std::exchange(size_, size_ + body->size());
  if (size_ > start) segments_.push_back({start, size_, std::move(body)});
  if (last) {
    set_step(Step::complete);
    progress_.length = size_;
    progress_.stored = std::move(stored);
  }
}

void Broadcast::end(Step last, policy::Cause cause, int status, bool sent_credentials) {
  const Change change(*this);
  set_step(last);
  progress_.cause = std::move(cause);
  progress_.status = status;
  progress_.sent_credentials = sent_credentials;
}

void Broadcast::start_relaying(policy::Cause cause) {
  const Change change(*this);
  set_step(Step::relaying);
  progress_.cause = std::move(cause);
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
  return segments_.empty() ? 0 : size_ - segments_.front().start;
}

void Broadcast::drop_laggards() {
  const Change change(*this);
  if (size_ >= relay_window) dropped_below_ = size_ - relay_window + 1;
  positions_.erase(positions_.begin(), positions_.lower_bound(dropped_below_));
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
  const std::lock_guard lock(broadcast_->mutex_);
  const Step step = broadcast_->progress_.step;
  const bool complete = step == Step::complete;
  const uint64_t position = position_;
  if (is_cut_off()) return {Piece::State::broken, {}, {}};
  if (position >= broadcast_->size_) {
    if (!has_ended(step)) return {};
    return {complete ? Piece::State::last : Piece::State::broken, {}, {}};
  }
  const auto& segments = broadcast_->segments_;
  // This reader has joined a relay too late.
  if (segments.empty() || position < segments.front().start) return {Piece::State::broken, {}, {}};
  const Segment& segment = *std::partition_point(
      segments.begin(), segments.end(), [&](const Segment& earlier) { return earlier.end <= position; });
  const uint64_t size = std::min({segment.end - position, relay_window, most});
  const http::Bytes bytes = segment.body->bytes(position - segment.start, size);
  move_to(position + size);
  return {complete && position_ == broadcast_->size_ ? Piece::State::last : Piece::State::more, bytes,
          segment.body};
}

}  // namespace herdless::cache
