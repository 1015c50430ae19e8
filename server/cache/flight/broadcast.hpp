#pragma once

#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>

#include "cache/flight/steps.hpp"
#include "cache/object/entry.hpp"

namespace herdless::cache {

// Called with a lock held and from any thread, so it must only schedule work.
using Waker = std::function<void()>;

// What readers learn when a shareable head arrives.
struct Opening {
  enum class Source {
    render,
    revalidation,
    tier,        // a tier had it already
    other_node,  // it came there while the flight waited
  };
  Opening(const Answer& shared, Duration age_then, Source from, uint64_t outdated)
      : text(shared.text_size()),
        answer(shared.copy_to(text.data())),
        age(age_then),
        source(from),
        outdated_after(outdated) {}
  Opening(const Opening&) = delete;
  Opening& operator=(const Opening&) = delete;

  std::vector<char> text;  // of the answer
  Answer answer;
  Duration age;
  Source source;
  // A request that came once the purge log was past this number may have come after a purge of this answer.
  uint64_t outdated_after;
  std::optional<policy::Asker> only_for;
  bool is_notice = false;  // of an outage: a stale copy is better
};

struct Progress {
  Step step = Step::awaiting_turn;
  std::shared_ptr<const Opening> opening;
  std::optional<uint64_t> length;
  policy::Cause cause;  // why it is not being stored
  int status = 0;       // of a failure
  bool sent_credentials = false;
  EntryPtr stored = {};  // once complete, unless it was not stored
};

// One fetch's result on its way to any number of readers, each with its own position. Thread-safe.
class Broadcast {
  struct Seat {
    uint64_t position = 0;
    bool dropped = false;
    Waker wake;
  };

 public:
  class Reader;
  struct Piece {
    enum class State { more, last, wait, broken };
    State state = State::wait;
    http::Bytes bytes;
    BodyPtr owner;  // keeps the bytes alive
  };
  enum class Pace {
    go,
    blocked,    // every reader is behind
    held_up,    // some are behind, and another is waiting for more
    abandoned,  // no reader is left
  };

  // The readers that are clients.
  size_t reader_count() const { return reader_count_.load(std::memory_order_relaxed); }

  Progress progress() const;
  Step step() const { return step_.load(); }

  // To a step of which readers need not hear.
  void move_to(Step next);
  // `next` is storing or relaying.
  void open(Step next, std::shared_ptr<const Opening> opening, std::optional<uint64_t> length,
            policy::Cause cause);
  // The whole body so far. Once relaying, only the bytes that follow those published before.
  void publish(BodyPtr body, bool last, EntryPtr stored = {});
  void end(Step last, policy::Cause cause, int status, bool sent_credentials);

  // From now on, bytes are kept only until every reader has passed them.
  void start_relaying(policy::Cause cause);
  Pace pace(bool memory_is_short) const;
  void drop_laggards();
  // Called before the head when the step changes or a reader comes or goes, and while relaying when one
  // moves.
  void on_reader_progress(Waker wake);

 private:
  struct Segment {
    uint64_t start;
    uint64_t end;
    BodyPtr body;
  };

  void set_step(Step next);
  uint64_t slowest_position() const;
  void release_passed_segments();
  void wake_readers() const;
  void tell_producer() const;

  std::atomic<size_t> reader_count_{0};
  std::atomic<Step> step_{Step::awaiting_turn};  // that of `progress_`, for reading without the lock
  mutable std::mutex mutex_;                     // guards all below
  Progress progress_;
  std::deque<Segment> segments_;
  uint64_t size_ = 0;
  std::optional<uint64_t> allowed_lag_;  // set once relaying
  std::list<Seat> seats_;
  Waker wake_producer_;
};

class Broadcast::Reader {
 public:
  enum class Role { client, observer };
  explicit Reader(std::shared_ptr<Broadcast> broadcast, Role role = Role::client);
  Reader(Reader&&) noexcept = default;
  Reader& operator=(Reader&&) = delete;
  ~Reader();

  void on_change(Waker wake);
  Progress progress() const { return broadcast_->progress(); }
  void skip_to(uint64_t position);
  Piece read();

 private:
  std::shared_ptr<Broadcast> broadcast_;
  std::list<Seat>::iterator seat_;
  size_t weight_;
};

using Reader = Broadcast::Reader;

}  // namespace herdless::cache
