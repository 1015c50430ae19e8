#include "net/loop.hpp"

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>

#include "http/text/text.hpp"
#include "net/loop_state.hpp"
#include "observe/log.hpp"

namespace herdless::net {

Parking::Parking(Loop::State& home, Shared& parent)
    : loop(home), owner(parent), timer(home.context.get_executor()) {}

void Parking::park(std::coroutine_handle<> handle, Time until, Wake& result) {
  waiter = handle;
  deadline = until;
  outcome = &result;
  loop.parked.push_back(*this);
  if (deadline < timer_at) set_timer();
}

void Parking::set_timer() {
  timer_at = deadline;
  timer.expires_at(deadline);
  timer.async_wait([this, alive = owner.shared_from_this(), set_for = deadline](error_code error) {
    if (error || set_for != timer_at) return;
    timer_at = never;
    if (!waiter || deadline == never) return;
    if (now() >= deadline) {
      resume(*outcome);
    } else {
      set_timer();
    }
  });
}

void Wait::await_suspend(std::coroutine_handle<> waiter) {
  parking_->park(waiter, deadline_, result_);
}

namespace {

struct Detached {
  struct promise_type {
    Detached get_return_object() { return {}; }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::terminate(); }
  };
};

void log_exception(const std::exception& error) {
  observe::log_warning("exception", concat("internal error: ", error.what()));
}

Detached run_detached(Loop::State& loop, Task<> task) {
  ++loop.tasks;
  try {
    Task<> owned = std::move(task);
    co_await owned;
  } catch (const std::exception& error) {
    log_exception(error);
  }
  --loop.tasks;
  loop.stop_if_idle();
}

}  // namespace

Loop::Loop() : state_(std::make_unique<State>()) {
  state_->inbox->context = &state_->context;
}

Loop::~Loop() {
  const std::lock_guard lock(state_->inbox->mutex);
  state_->inbox->context = nullptr;
}

void Loop::run() {
  const auto keep_running = asio::make_work_guard(state_->context);
  BlockPool::of_this_thread().open();
  while (!state_->context.stopped()) {
    try {
      state_->context.run();
    } catch (const std::exception& error) {
      log_exception(error);
    }
  }
  BlockPool::of_this_thread().close();
}

void Loop::stop() {
  post([&loop = *state_] {
    loop.stopping = true;
    while (!loop.parked.empty()) {
      const auto alive = loop.parked.front().owner.shared_from_this();
      loop.parked.front().resume(Wake::cancelled);
    }
    loop.stop_if_idle();
  });
}

void Loop::post(std::function<void()> work) {
  asio::post(state_->context, std::move(work));
}
std::function<void(std::function<void()>)> Loop::poster() const {
  return [inbox = state_->inbox](std::function<void()> work) { inbox->post(std::move(work)); };
}

void Loop::spawn(Task<> task) {
  run_detached(*state_, std::move(task));
}

struct Event::State : Shared {
  explicit State(Loop::State& loop) : parking(loop, *this) {}

  Parking parking;
  bool signalled = false;
};

// All that a notifier holds. Nothing of Asio's is in it, so it may go on any thread and at any time.
struct Event::Bell {
  std::shared_ptr<Inbox> inbox;
  State* event = nullptr;  // for the loop's thread alone
  std::atomic<bool> is_posted{false};
};

Event::Event(Loop& loop) : state_(std::make_shared<State>(loop.state())), bell_(std::make_shared<Bell>()) {
  bell_->inbox = loop.state().inbox;
  bell_->event = state_.get();
}

Event::~Event() {
  bell_->event = nullptr;
  state_->parking.timer.cancel();
}

Wait Event::wait(Time deadline) {
  if (state_->parking.loop.stopping) return Wait(Wake::cancelled);
  return std::exchange(state_->signalled, false) ? Wait(Wake::ready) : Wait(state_->parking, deadline);
}

std::function<void()> Event::notifier() const {
  return [bell = bell_] {
    if (bell->is_posted.exchange(true)) return;
    bell->inbox->post([bell] {
      bell->is_posted.exchange(false);
      State* const event = bell->event;
      if (event != nullptr && !event->parking.resume(Wake::ready)) event->signalled = true;
    });
  };
}

Task<bool> sleep_for(Loop& loop, Duration duration) {
  Event nothing(loop);
  const Wake wake = co_await nothing.wait(now() + duration);
  co_return wake == Wake::timeout;
}

}  // namespace herdless::net
