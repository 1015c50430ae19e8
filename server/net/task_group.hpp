#pragma once

#include "net/task.hpp"

namespace herdless::net {

// A coroutine that starts at once, and frees itself when it ends.
struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

// Tasks that run beside their owner, on its thread, and may use what it holds. The owner must join the group
// before destroying it.
class TaskGroup {
 public:
  TaskGroup() = default;
  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  // Runs the task up to its first wait, and the rest later.
  void spawn(Task<> task) { run(*this, std::move(task)); }

  // Awaiting it waits until every task has ended, also on a loop that is stopping, and then rethrows the
  // first exception of theirs.
  auto join() {
    struct Join {
      TaskGroup& group;
      bool await_ready() const { return group.running_ == 0; }
      void await_suspend(std::coroutine_handle<> owner) const { group.joiner_ = owner; }
      void await_resume() const {
        if (group.error_) std::rethrow_exception(std::exchange(group.error_, nullptr));
      }
    };
    return Join{*this};
  }

 private:
  static Detached run(TaskGroup& group, Task<> task) {
    ++group.running_;
    try {
      Task<> owned = std::move(task);
      co_await owned;
    } catch (...) {
      if (!group.error_) group.error_ = std::current_exception();
    }
    // This comes last, since the resumed owner may destroy the group.
    if (--group.running_ == 0 && group.joiner_) std::exchange(group.joiner_, nullptr).resume();
  }

  size_t running_ = 0;
  std::coroutine_handle<> joiner_;
  std::exception_ptr error_;
};

}  // namespace herdless::net
