#pragma once

#include "http/caching/coding.hpp"
#include "proxy/deliver/recipient.hpp"

namespace herdless::proxy {

constexpr size_t gzip_coding = 1;
static_assert(http::codings[gzip_coding] == "gzip");

// What deliver() returns, to be awaited like a Task<Delivered>. A body that is all there needs only the
// protocol's own task, so a small hit pays for no further coroutine.
class [[nodiscard]] Delivery {
 public:
  Delivery(Task<net::Fault> sending) : sending_(std::move(sending)) {}
  Delivery(Task<Delivered> steps) : steps_(std::move(steps)) {}

  bool start() { return sending_ ? sending_->start() : steps_->start(); }
  bool await_ready() { return start(); }
  void await_suspend(std::coroutine_handle<> caller) {
    sending_ ? sending_->await_suspend(caller) : steps_->await_suspend(caller);
  }
  Delivered await_resume() {
    if (steps_) return steps_->await_resume();
    sending_->await_resume();
    return {};
  }

 private:
  std::optional<Task<net::Fault>> sending_;
  std::optional<Task<Delivered>> steps_;
};

// The one way from an answer to a client: ESI, then the encoding, then conditions and ranges. What the source
// refers to must live until the delivery ends, except that a head with plain bytes is copied at once.
Delivery deliver(Recipient& to, const Source& source);
// This is the last step alone. It sends what the request wants of `source.bytes`.
Task<net::Fault> send_bytes(Recipient& to, const Source& source);

}  // namespace herdless::proxy
