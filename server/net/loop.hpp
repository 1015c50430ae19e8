#pragma once

#include <functional>
#include <memory>

#include "net/task.hpp"
#include "policy/time.hpp"

namespace herdless::net {

inline Time now() {
  return Time::clock::now();
}
constexpr Time never = Time::max();

enum class Wake { ready, timeout, cancelled };

// One thread's event loop. Everything made from it belongs to that thread, except where noted.
class Loop {
 public:
  struct State;

  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  // Returns after stop(), once every task has ended.
  void run();
  // From any thread. Every wait, now and later, ends as cancelled.
  void stop();
  // From any thread.
  void post(std::function<void()> work);
  // Runs the task up to its first wait, and the rest later. An exception ends only the task.
  void spawn(Task<> task);

  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

struct Parking;

// What `co_await` takes for one wait with a deadline.
class [[nodiscard]] Wait {
 public:
  explicit Wait(Wake already) : result_(already) {}
  Wait(Parking& parking, Time deadline) : parking_(&parking), deadline_(deadline) {}

  bool await_ready() const { return parking_ == nullptr; }
  void await_suspend(std::coroutine_handle<> waiter);
  Wake await_resume() const { return result_; }

 private:
  Parking* parking_ = nullptr;
  Time deadline_;
  Wake result_ = Wake::ready;
};

// Wakes one coroutine. A notification that comes first is kept for the next wait.
class Event {
 public:
  explicit Event(Loop& loop);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event();

  Wait wait(Time deadline);
  // The result may be called from any thread, and may outlive the event. It never resumes inline.
  std::function<void()> notifier() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// False if the loop is stopping.
Task<bool> sleep_for(Loop& loop, Duration duration);

// Owns a non-blocking socket and says when it is ready. A timeout leaves it open, so that an error
// response can still follow.
class Descriptor {
 public:
  struct State;

  Descriptor(Loop& loop, int socket);
  Descriptor(Descriptor&&) noexcept = default;
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  int get() const { return socket_; }
  // Says after a read whether it took all the bytes that there were. That makes the next wait
  // cheaper.
  void set_drained(bool is_drained);
  // False only if the last read took everything, and the loop has heard of nothing since.
  bool may_have_input() const;
  // It may end with nothing to read. With `has_input`, which the caller holds, it only gives others a turn.
  Wait readable(Time deadline, bool has_input = false);
  Wait writable(Time deadline);
  // Calls back once, unless a coroutine is waiting to read. An empty function withdraws it.
  void when_readable(std::function<void()> callback, bool has_input);
  // While set, every wait to read ends as cancelled.
  void cancel_reads(bool cancelled);

 private:
  std::shared_ptr<State> state_;
  int socket_;
};

}  // namespace herdless::net
