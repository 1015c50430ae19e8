#pragma once

#include <functional>
#include <memory>

#include "net/task.hpp"
#include "policy/lifetime/time.hpp"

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
  ~Loop();

  // Returns after stop(), once every task has ended.
  void run();
  // Any thread may call this. Every wait, now and later, ends as cancelled.
  void stop();
  // Any thread may call this.
  void post(std::function<void()> work);
  // Returns a function that works like post(). It may outlive the loop, and then does nothing.
  std::function<void(std::function<void()>)> poster() const;
  // Runs the task up to its first wait, and the rest later. An exception ends only the task.
  void spawn(Task<> task);

  State& state() { return *state_; }

 private:
  std::unique_ptr<State> state_;
};

struct Suspension;

// An awaitable for one wait with a deadline.
class [[nodiscard]] Wait {
 public:
  explicit Wait(Wake already) : result_(already) {}
  Wait(Suspension& suspension, Time deadline, Wake at_deadline = Wake::timeout)
      : suspension_(&suspension), deadline_(deadline), result_(at_deadline) {}

  bool await_ready() const { return suspension_ == nullptr; }
  void await_suspend(std::coroutine_handle<> waiter);
  Wake await_resume() const { return result_; }

 private:
  Suspension* suspension_ = nullptr;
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
  // Returns a function that any thread may call, and that may outlive the event and the loop. It never
  // resumes the waiter inline.
  std::function<void()> notifier() const;

 private:
  struct State;
  struct Notifier;
  std::shared_ptr<State> state_;
  std::shared_ptr<Notifier> shared_;
};

// Returns false if the loop is stopping.
Task<bool> sleep_for(Loop& loop, Duration duration);

}  // namespace herdless::net
