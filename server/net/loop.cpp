#include "net/loop.hpp"

#include <sys/epoll.h>

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/intrusive/list.hpp>
// These do not compile before the others.
#include <boost/asio/detail/reactor.hpp>
#include <boost/asio/detail/reactor_op.hpp>

#include "http/text.hpp"
#include "observe/log.hpp"

namespace herdless::net {

namespace asio = boost::asio;
namespace intrusive = boost::intrusive;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using Timer = asio::basic_waitable_timer<Time::clock, asio::wait_traits<Time::clock>, Executor>;
using Reactor = asio::detail::reactor;

// Handlers that are still queued keep their object alive through this.
struct Shared : std::enable_shared_from_this<Shared> {};

// A place for one suspended coroutine. Its timer is moved only when a deadline comes sooner than the one
// it is set for, so a busy connection sets it about once per timeout and not once per read.
struct Parking : intrusive::list_base_hook<intrusive::link_mode<intrusive::auto_unlink>> {
  Parking(Loop::State& home, Shared& parent);

  void park(std::coroutine_handle<> handle, Time until, Wake& result);
  void set_timer();

  bool resume(Wake wake) {
    if (!waiter) return false;
    unlink();
    *outcome = wake;
    std::exchange(waiter, nullptr).resume();
    return true;
  }

  Loop::State& loop;
  Shared& owner;
  Timer timer;
  Time timer_at = never;
  Time deadline;
  std::coroutine_handle<> waiter;
  Wake* outcome = nullptr;
};

struct Loop::State {
  void watch_hang_ups();
  void stop_if_idle() {
    if (stopping && tasks == 0) context.stop();
  }

  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  Reactor& reactor = asio::use_service<Reactor>(context);
  // A peer's last bytes and its close may share one edge, and Asio does not say which an edge was for. So
  // sockets that wait for edges are also in this second set, for hang-ups alone.
  asio::posix::stream_descriptor hang_ups{context, epoll_create1(EPOLL_CLOEXEC)};
  intrusive::list<Parking, intrusive::constant_time_size<false>> parked;
  size_t tasks = 0;
  bool stopping = false;
};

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
      resume(Wake::timeout);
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
  state_->watch_hang_ups();
}

Loop::~Loop() = default;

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
void Loop::spawn(Task<> task) {
  run_detached(*state_, std::move(task));
}

struct Event::State : Shared {
  explicit State(Loop::State& loop) : parking(loop, *this) {}

  Parking parking;
  std::atomic<bool> posted{false};
  bool signalled = false;
};

Event::Event(Loop& loop) : state_(std::make_shared<State>(loop.state())) {}
Event::~Event() {
  state_->parking.timer.cancel();
}

Wait Event::wait(Time deadline) {
  if (state_->parking.loop.stopping) return Wait(Wake::cancelled);
  return std::exchange(state_->signalled, false) ? Wait(Wake::ready) : Wait(state_->parking, deadline);
}

std::function<void()> Event::notifier() const {
  return [state = state_] {
    if (state->posted.exchange(true)) return;
    asio::post(state->parking.loop.context, [state] {
      state->posted.exchange(false);
      if (!state->parking.resume(Wake::ready)) state->signalled = true;
    });
  };
}

Task<bool> sleep_for(Loop& loop, Duration duration) {
  Event nothing(loop);
  const Wake wake = co_await nothing.wait(now() + duration);
  co_return wake == Wake::timeout;
}

// Asio's own async_wait() asks the kernel anew each time, which costs every request a third system call.
// This operation of its reactor can instead wait for the next edge, where a socket is known to be drained.
class Watch : asio::detail::reactor_op {
 public:
  using Callback = void (*)(Shared&);
  Watch(Reactor::op_types direction, Callback ready)
      : reactor_op(
            {}, [](reactor_op*) { return done_and_exhausted; }, complete),
        direction_(direction),
        ready_(ready) {}

  // One that timed out stays with the reactor, and serves the next wait.
  void start(Reactor& reactor, int socket, Reactor::per_descriptor_data& registration, Shared& owner,
             bool is_drained) {
    if (owner_) return;
    // Only now, since a connection that brings its one request with it never waits.
    if (registration == nullptr) {
      if (const int error = reactor.register_descriptor(socket, registration); error != 0)
        throw std::system_error(error, std::generic_category());
    }
    owner_ = owner.shared_from_this();
    reactor.start_op(direction_, socket, registration, this, false, is_drained);
  }

 private:
  static void complete(void* scheduler, asio::detail::operation* operation, const error_code&, size_t) {
    auto& self = *static_cast<Watch*>(operation);
    const std::shared_ptr<Shared> owner = std::move(self.owner_);
    if (scheduler != nullptr) self.ready_(*owner);
  }

  Reactor::op_types direction_;
  Callback ready_;
  std::shared_ptr<Shared> owner_;  // set while the reactor has it
};

struct Descriptor::State : Shared {
  State(Loop::State& loop, int descriptor) : socket(descriptor), reading(loop, *this), writing(loop, *this) {}

  void watch_reads(bool has_input) {
    if (has_input || has_hung_up) {
      asio::post(reading.loop.context, [this, alive = shared_from_this()] { tell_reader(); });
    } else {
      read_watch.start(reading.loop.reactor, socket, registration, *this, is_drained && hears_of_hang_up());
    }
  }

  bool hears_of_hang_up() {
    epoll_event wanted{EPOLLRDHUP | EPOLLONESHOT, {this}};
    if (!in_hang_up_set)
      in_hang_up_set = epoll_ctl(reading.loop.hang_ups.native_handle(), EPOLL_CTL_ADD, socket, &wanted) == 0;
    return in_hang_up_set;
  }

  void tell_reader() {
    is_drained = false;
    if (!reading.resume(Wake::ready) && on_readable) std::exchange(on_readable, nullptr)();
  }

  int socket;
  Reactor::per_descriptor_data registration = nullptr;
  Parking reading;
  Parking writing;
  Watch read_watch{Reactor::read_op, [](Shared& self) { static_cast<State&>(self).tell_reader(); }};
  Watch write_watch{Reactor::write_op,
                    [](Shared& self) { static_cast<State&>(self).writing.resume(Wake::ready); }};
  std::function<void()> on_readable;
  bool is_drained = false;
  bool in_hang_up_set = false;
  bool has_hung_up = false;
  bool reads_cancelled = false;
};

void Loop::State::watch_hang_ups() {
  hang_ups.async_wait(asio::posix::stream_descriptor::wait_read, [this](error_code error) {
    if (error) return;
    std::array<epoll_event, 256> events;
    const int count = epoll_wait(hang_ups.native_handle(), events.data(), events.size(), 0);
    for (int i = 0; i < count; ++i) {
      auto& descriptor = *static_cast<Descriptor::State*>(events[i].data.ptr);
      descriptor.has_hung_up = true;
      descriptor.watch_reads(false);
    }
    watch_hang_ups();
  });
}

Descriptor::Descriptor(Loop& loop, int socket)
    : state_(std::make_shared<State>(loop.state(), socket)), socket_(socket) {}

Descriptor::~Descriptor() {
  if (!state_) return;
  Reactor& reactor = state_->reading.loop.reactor;
  state_->on_readable = nullptr;
  // Closing alone would leave it in the set while a forked child has a copy.
  if (state_->in_hang_up_set)
    epoll_ctl(state_->reading.loop.hang_ups.native_handle(), EPOLL_CTL_DEL, socket_, nullptr);
  reactor.deregister_descriptor(socket_, state_->registration, true);
  ::close(socket_);
  reactor.cleanup_descriptor_data(state_->registration);
  state_->reading.timer.cancel();
  state_->writing.timer.cancel();
}

void Descriptor::set_drained(bool is_drained) {
  state_->is_drained = is_drained;
}

bool Descriptor::may_have_input() const {
  return !state_->is_drained || state_->has_hung_up;
}

Wait Descriptor::readable(Time deadline, bool has_input) {
  if (state_->reading.loop.stopping || state_->reads_cancelled) return Wait(Wake::cancelled);
  state_->watch_reads(has_input);
  return {state_->reading, deadline};
}

Wait Descriptor::writable(Time deadline) {
  if (state_->writing.loop.stopping) return Wait(Wake::cancelled);
  state_->write_watch.start(state_->writing.loop.reactor, socket_, state_->registration, *state_, false);
  return {state_->writing, deadline};
}

void Descriptor::when_readable(std::function<void()> callback, bool has_input) {
  state_->on_readable = std::move(callback);
  if (state_->on_readable) state_->watch_reads(has_input);
}

void Descriptor::cancel_reads(bool cancelled) {
  state_->reads_cancelled = cancelled;
  if (!cancelled) return;
  asio::post(state_->reading.loop.context, [state = state_] {
    if (state->reads_cancelled) state->reading.resume(Wake::cancelled);
  });
}

}  // namespace herdless::net
