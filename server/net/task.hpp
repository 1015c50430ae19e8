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
// g++ 12 miscompiles `co_await` inside a condition, and some temporaries in its operand. Await in a
// statement of its own, and pass named objects. With -O2 it also loses a std::vector that is awaited,
// assigned and returned.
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

    // So that a hit allocates nothing.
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

  // Runs it up to its first wait. True if it has ended; it must be awaited all the same.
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
