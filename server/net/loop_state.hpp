#pragma once

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/intrusive/list.hpp>
#include <mutex>

#include "net/loop.hpp"

// The Asio side of a Loop, for this folder's sources alone. Other folders are spared its compile time.
namespace herdless::net {

namespace asio = boost::asio;
using boost::system::error_code;
using Executor = asio::io_context::executor_type;
using AsioSocket = asio::basic_stream_socket<asio::generic::stream_protocol, Executor>;

// Handlers that are still queued keep their object alive through this.
struct Shared : std::enable_shared_from_this<Shared> {};

// Holds one suspended coroutine. Its timer is moved only when a deadline comes sooner than the one
// it is set for, so a busy connection sets it about once per timeout and not once per read.
struct Suspension
    : boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
  Suspension(Loop::State& home, Shared& parent);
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
  asio::basic_waitable_timer<Time::clock, asio::wait_traits<Time::clock>, Executor> timer;
  Time timer_at = never;
  Time deadline;

  std::coroutine_handle<> waiter;
  Wake* outcome = nullptr;
};

// Lets an object that may outlive a loop post work to it.
struct Inbox {
  explicit Inbox(asio::io_context& target) : context(&target) {}

  template <typename Work>
  void post(Work&& work) {
    const std::lock_guard lock(mutex);
    if (context != nullptr) asio::post(*context, std::forward<Work>(work));
  }

  std::mutex mutex;           // guards `context`
  asio::io_context* context;  // null once the loop is gone
};

struct Loop::State {
  void stop_if_idle() {
    if (stopping && tasks == 0) context.stop();
  }

  asio::io_context context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO};
  const std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>(context);
  boost::intrusive::list<Suspension, boost::intrusive::constant_time_size<false>> suspended;
  size_t tasks = 0;
  bool stopping = false;
};

}  // namespace herdless::net
