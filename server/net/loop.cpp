#include "net/loop.hpp"

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>

#include "http/text/text.hpp"
#include "net/loop_state.hpp"
#include "net/task_group.hpp"
#include "observe/log.hpp"

namespace herdless::net {

Suspension::Suspension(Loop::State& home, Shared& parent)
    : loop(home), owner(parent), timer(home.context.get_executor()) {}

void Suspension::set_timer() {
  timer_at = deadline;
  timer.expires_at(deadline);
  timer.async_wait([this, alive = owner.shared_from_this(), set_for = deadline](error_code error) {
    if (error || set_for != timer_at) return;
    timer_at = never;
    if (!waiter || deadline == never) return;
    if (now() < deadline) return set_timer();
    resume(*outcome);
  });
}

void Wait::await_suspend(std::coroutine_handle<> waiter) {
  suspension_->waiter = waiter;
  suspension_->deadline = deadline_;
  suspension_->outcome = &result_;  // which the deadline leaves as it is
  suspension_->loop.suspended.push_back(*suspension_);
  if (deadline_ < suspension_->timer_at) suspension_->set_timer();
}

namespace {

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

Loop::Loop() : state_(std::make_unique<State>()) {}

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
    while (!loop.suspended.empty()) {
      const auto alive = loop.suspended.front().owner.shared_from_this();
      loop.suspended.front().resume(Wake::cancelled);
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
  explicit State(Loop::State& loop) : suspension(loop, *this) {}

  Suspension suspension;
  bool signalled = false;
};

// A notifier holds only this. It has no Asio object in it, so any thread may destroy it at any time.
struct Event::Notifier {
  std::shared_ptr<Inbox> inbox;
  State* event = nullptr;  // only the loop's thread uses it
  std::atomic<bool> is_posted{false};
};

Event::Event(Loop& loop)
    : state_(std::make_shared<State>(loop.state())), shared_(std::make_shared<Notifier>()) {
  shared_->inbox = loop.state().inbox;
  shared_->event = state_.get();
}

Event::~Event() {
  shared_->event = nullptr;
  state_->suspension.timer.cancel();
}

Wait Event::wait(Time deadline) {
  if (state_->suspension.loop.stopping) return Wait(Wake::cancelled);
  return std::exchange(state_->signalled, false) ? Wait(Wake::ready) : Wait(state_->suspension, deadline);
}

std::function<void()> Event::notifier() const {
  return [shared = shared_] {
    if (shared->is_posted.exchange(true)) return;
    shared->inbox->post([shared] {
      shared->is_posted.exchange(false);
      State* const event = shared->event;
      if (event != nullptr && !event->suspension.resume(Wake::ready)) event->signalled = true;
    });
  };
}

Task<bool> sleep_for(Loop& loop, Duration duration) {
  Event nothing(loop);
  const Wake wake = co_await nothing.wait(now() + duration);
  co_return wake == Wake::timeout;
}

}  // namespace herdless::net
