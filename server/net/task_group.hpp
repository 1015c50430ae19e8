#pragma once

#include "net/task.hpp"

namespace herdless::net {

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
  struct Member {
    struct promise_type {
      // The frame is destroyed first, since the resumed owner may destroy the group.
      struct Leave {
        bool await_ready() const noexcept { return false; }
        void await_suspend(std::coroutine_handle<promise_type> self) const noexcept {
          TaskGroup& left = self.promise().group;
          self.destroy();
          if (--left.running_ == 0 && left.joiner_) std::exchange(left.joiner_, nullptr).resume();
        }
        void await_resume() const noexcept {}
      };

      promise_type(TaskGroup& joined, Task<>&) : group(joined) { ++group.running_; }
      Member get_return_object() { return {}; }
      std::suspend_never initial_suspend() noexcept { return {}; }
      Leave final_suspend() noexcept { return {}; }
      void return_void() {}
      void unhandled_exception() {
        if (!group.error_) group.error_ = std::current_exception();
      }

      TaskGroup& group;
    };
  };

  static Member run(TaskGroup&, Task<> task) { co_await task; }

  size_t running_ = 0;
  std::coroutine_handle<> joiner_;
  std::exception_ptr error_;
};

}  // namespace herdless::net
