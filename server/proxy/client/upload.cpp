#include "proxy/client/upload.hpp"

namespace herdless::proxy {

using net::Fault;

constexpr uint64_t largest_read_ahead = uint64_t{64} << 10U;

Task<bool> Upload::read_ahead() {
  const http::Framing& framing = client_.incoming().framing;
  if (!framing.has_body() || framing.length.value_or(UINT64_MAX) > largest_read_ahead) co_return true;
  whole_.emplace();
  for (net::BodyPiece piece; !piece.last && client_fault_ == Fault::none; whole_->append(piece.data)) {
    piece = co_await client_.read_body();
    client_fault_ = piece.fault;
  }
  co_return client_fault_ == Fault::none;
}

void Upload::start(origin::Call& call) {
  running_ = &call;
  loop_.spawn(run(call));
}

Task<> Upload::run(origin::Call& call) {
  try {
    if (whole_) co_await call.send_body(*whole_, true);
    for (bool more = !whole_; more;) {
      const net::BodyPiece piece = co_await client_.read_body();
      client_fault_ = piece.fault;
      if (piece.fault != Fault::none) break;
      // Once the body has ended, the connection may read on, over the bytes that the piece points to.
      const std::string last(piece.last ? piece.data : std::string_view());
      const std::string_view data = piece.last ? last : piece.data;
      // If the origin stops listening, its answer may still be there to read.
      const Fault fault = co_await call.send_body(data, piece.last);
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
