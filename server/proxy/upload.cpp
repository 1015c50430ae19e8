#include "proxy/upload.hpp"

namespace herdless::proxy {

using net::Fault;

void Upload::start(origin::Call& call) {
  running_ = &call;
  loop_.spawn(run(call));
}

Task<> Upload::run(origin::Call& call) {
  try {
    for (bool more = true; more;) {
      const net::BodyPiece piece = co_await client_.read_body();
      client_fault_ = piece.fault;
      if (piece.fault != Fault::none) break;
      // If the origin stops listening, its answer may still be there to read.
      const Fault fault = co_await call.send_body(piece.data, piece.last);
      more = fault == Fault::none && !piece.last;
    }
  } catch (const std::bad_alloc&) {
    client_fault_ = Fault::cancelled;
  }
  if (client_fault_ != Fault::none) call.abort();
  running_ = nullptr;
  if (stopper_) loop_.post([stopper = stopper_] { stopper.resume(); });
}

Task<> Upload::stop() {
  // Not an Event: this wait must outlast a stopping loop, since run() still uses this object.
  struct Join {
    std::coroutine_handle<>& stopper;
    bool await_ready() const { return false; }
    void await_suspend(std::coroutine_handle<> self) const { stopper = self; }
    void await_resume() const {}
  } join{stopper_};
  if (running_ == nullptr) co_return;
  client_.stop_reading();
  running_->abort();
  co_await join;
}

}  // namespace herdless::proxy
