#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "cache/flight/live_gzip.hpp"
#include "cache/flight/steps.hpp"
#include "cache/object/entry.hpp"

namespace herdless::cache {

// A waker is called under locks, so it must only schedule work.
using Waker = std::function<void()>;
// Schedules a function on one particular thread. Any thread may call it.
using Post = std::function<void(std::function<void()>)>;

// What readers learn when a shareable head arrives.
struct Opening {
  enum class Source {
    render,
    revalidation,
    tier,           // a tier had a fresh copy
    stale_in_tier,  // a tier had a stale copy that may still be served
    other_node,     // another node made it while the flight waited
  };
  Opening(const Answer& shared, Duration age_then, Source from)
      : text(shared.text_size()), answer(shared.copy_to(text.data())), age(age_then), source(from) {}

  std::vector<char> text;  // `answer` points into this
  Answer answer;
  Duration age;
  Source source;
  // A request that came once the purge log was past this number may have come after a purge of this answer.
  uint64_t outdated_after = UINT64_MAX;
  std::optional<policy::Asker> only_for;
  bool is_expired = false;           // it is a stale copy from a tier, or a purge has overtaken it
  bool is_notice = false;            // it tells of an outage, so a stale copy is better
  bool is_likely_too_large = false;  // it has no length, and the page's last answer was past max_object

  // Whether it is, or may yet prove to be, for another client's address alone.
  bool may_be_for_other_address(const policy::Request& request) const {
    return !searched_addresses.empty() && searched_addresses != request.addresses().text();
  }
  bool is_for_other_address(const policy::Request& request) const {
    return shows_address && may_be_for_other_address(request);
  }
  std::string searched_addresses;                  // the asker's, if the answer is searched for them
  mutable std::atomic<bool> shows_address{false};  // set before readers can have the bytes that show it

  mutable LiveGzip live_gzip;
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

// Carries one fetch's result to any number of readers, each of which has its own position. It is thread-safe,
// and nothing under its lock takes longer for more readers.
class Broadcast {
  // The readers of one thread. A change costs one message to that thread, which then wakes them.
  struct ThreadWaiters {
    ThreadWaiters(const Post& way, std::shared_ptr<ThreadWaiters> others)
        : thread(&way), next(std::move(others)) {}

    const Post* thread;  // only to tell the threads apart
    std::shared_ptr<ThreadWaiters> next;
    Post post = *thread;
    std::thread::id id = std::this_thread::get_id();
    std::atomic<bool> is_posted{false};
    std::list<Waker> wakers;  // only that thread uses them
  };

 public:
  // How far a relay reads ahead of its slowest reader, and the most that a reader takes at once.
  static constexpr uint64_t relay_window = uint64_t{256} * 1024;

  class Reader;
  struct Piece {
    enum class State { more, last, wait, broken };
    State state = State::wait;
    http::Bytes bytes = {};
    BodyPtr owner = {};  // keeps the bytes alive
  };
  enum class Pace {
    go,
    blocked,    // every reader is behind
    held_up,    // some are behind, and another is waiting for more
    abandoned,  // no reader is left
  };

  // Counts only the readers that are clients.
  size_t reader_count() const { return reader_count_.load(std::memory_order_relaxed); }

  Progress progress() const;
  Step step() const { return step_.load(); }

  // Moves to a step that readers need not hear of.
  void move_to(Step next);
  // `next` is storing or relaying. Once relaying, bytes are kept only until every reader has passed them.
  void open(Step next, std::shared_ptr<const Opening> opening, std::optional<uint64_t> length,
            policy::Cause cause);
  // `body` is the whole body so far. Once relaying, it is only the bytes that follow those published before.
  void publish(BodyPtr body, bool last, EntryPtr stored = {});
  void end(Step last, policy::Cause cause, int status, bool sent_credentials);

  // While memory is short, nothing is read ahead of the foremost reader.
  Pace pace(bool memory_is_short) const;
  uint64_t bytes_kept() const;
  void drop_laggards();
  // `wake` is called with the lock held. Before the head, that is when the step changes or a reader comes or
  // goes. While relaying, it is when a reader moves.
  void on_reader_progress(Waker wake);

 private:
  struct Segment {
    uint64_t start;
    BodyPtr body;
  };
  using Segments = std::map<uint64_t, Segment>;  // by where they end

  void set_step(Step next);
  // Releases the lock, wakes the readers, and frees the bytes that they have all passed.
  void announce(std::unique_lock<std::mutex>& lock);
  uint64_t slowest_position() const {
    return positions_.empty() ? size_ : std::min(positions_.begin()->first, size_);
  }
  void tell_producer() const;

  std::atomic<size_t> reader_count_{0};
  std::atomic<Step> step_{Step::awaiting_turn};  // that of `progress_`, for reading without the lock
  mutable std::mutex mutex_;                     // guards all below
  Progress progress_;
  Segments segments_;
  uint64_t size_ = 0;
  std::optional<uint64_t> allowed_lag_;   // set once relaying
  std::map<uint64_t, size_t> positions_;  // how many readers are at each position
  uint64_t dropped_below_ = 0;
  std::shared_ptr<ThreadWaiters> thread_waiters_;
  Waker wake_producer_;
};

// One position in a broadcast's body. A reader belongs to one thread.
class Broadcast::Reader {
 public:
  enum class Role { client, observer };
  explicit Reader(std::shared_ptr<Broadcast> broadcast, Role role = Role::client);
  Reader(Reader&&) noexcept = default;
  Reader& operator=(Reader&&) = delete;
  ~Reader();

  // `thread` posts to the calling thread, and must be the same object for all of that thread's readers.
  void on_change(const Post& thread, Waker wake);
  Progress progress() const { return broadcast_->progress(); }
  // Once the flag is set, the body is broken for this reader. It must outlive the reader.
  void stop_when(const std::atomic<bool>& flag) { stop_ = &flag; }
  // Returns false if the reader has been dropped for lagging, or stopped.
  bool skip_to(uint64_t position);
  Piece read(uint64_t most = UINT64_MAX);
  uint64_t position() const { return position_; }
  // No reader needs the bytes before this position any more.
  uint64_t first_kept() const;
  bool has_company() const { return broadcast_->reader_count() > 1; }

 private:
  bool is_dropped() const { return position_ < broadcast_->dropped_below_; }
  bool is_cut_off() const { return is_dropped() || (stop_ != nullptr && *stop_); }
  // Call both with the lock held.
  void leave_position();
  void move_to(uint64_t position);

  std::shared_ptr<Broadcast> broadcast_;
  uint64_t position_ = 0;
  const std::atomic<bool>* stop_ = nullptr;
  ThreadWaiters* own_thread_ = nullptr;
  std::list<Waker>::iterator waker_;
  size_t weight_;
};

using Reader = Broadcast::Reader;

}  // namespace herdless::cache
