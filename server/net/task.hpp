#pragma once

#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "net/block_pool.hpp"

namespace herdless::net {

template <typename Result>
struct TaskResult {
  std::optional<Result> value;
  void return_value(Result result) { value.emplace(std::move(result)); }
  Result take() { return std::move(*value); }
};

template <>
struct TaskResult<void> {
  void return_void() {}
  void take() {}
};

// A coroutine that starts when it is awaited and stays on its thread. It keeps Asio's headers, and their
// compile time, inside this folder.
//
// g++ 12.2 has three faults that bear on it. Each shows in a few lines of code that clang compiles correctly.
// tests/net/task_test.cpp guards against them all.
// - At any optimisation level, `co_await` in a condition or in an arm of `?:` can hang or crash. Await in a
//   statement of its own.
// - At any level, it mishandles a braced temporary or a lambda in the operand of `co_await`, so that a
//   string in it is freed wrongly. Pass named objects.
// - At -O2, its vectoriser can use a std::vector's pointers before it has loaded them, as when a loop
//   assigns an awaited vector that is then returned. The source is correct, and sanitizers hide the fault.
//   The build turns that pass off with -fno-tree-slp-vectorize, so this form is safe.
template <typename Result = void>
class [[nodiscard]] Task {
 public:
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  struct ResumeCaller {
    bool await_ready() const noexcept { return false; }
    std::coroutine_handle<> await_suspend(Handle self) const noexcept { return self.promise().caller; }
    void await_resume() const noexcept {}
  };

  struct promise_type : TaskResult<Result> {
    std::coroutine_handle<> caller = std::noop_coroutine();
    std::exception_ptr error;

    // Frames come from a pool, so that a hit allocates nothing.
    static void* operator new(size_t size) { return BlockPool::of_this_thread().take(size); }
    static void operator delete(void* frame, size_t size) {
      BlockPool::of_this_thread().give_back(frame, size);
    }

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    std::suspend_always initial_suspend() noexcept { return {}; }
    ResumeCaller final_suspend() noexcept { return {}; }
    void unhandled_exception() { error = std::current_exception(); }
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)), started_(other.started_) {}
  Task& operator=(Task&&) = delete;
  ~Task() {
    if (handle_) handle_.destroy();
  }

  // Runs it up to its first wait. Returns true if it has ended. It must be awaited in either case.
  bool start() {
    if (!std::exchange(started_, true)) handle_.resume();
    return handle_.done();
  }

  // Running it here, and suspending only if it did, keeps the stack flat without relying on tail calls.
  bool await_ready() { return start(); }
  void await_suspend(std::coroutine_handle<> caller) { handle_.promise().caller = caller; }
  Result await_resume() {
    if (handle_.promise().error) std::rethrow_exception(handle_.promise().error);
    return handle_.promise().take();
  }

 private:
  explicit Task(Handle handle) : handle_(handle) {}
  Handle handle_;
  bool started_ = false;
};

}  // namespace herdless::net

namespace herdless {
using net::Task;
}
