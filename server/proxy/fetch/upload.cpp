#include "proxy/fetch/upload.hpp"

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
  tasks_.spawn(run(call));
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
      if (on_progress_) on_progress_();
    }
  } catch (const std::bad_alloc&) {
    client_fault_ = Fault::cancelled;
  }
  if (client_fault_ != Fault::none) call.abort();
  running_ = nullptr;
  if (on_progress_) on_progress_();
}

Task<> Upload::await_end(net::Loop& loop, Duration patience) {
  net::Event moved(loop);
  on_progress_ = moved.notifier();
  for (net::Wake wake = net::Wake::ready; running_ != nullptr && wake == net::Wake::ready;)
    wake = co_await moved.wait(net::now() + patience);
}

Task<> Upload::stop() {
  if (running_ != nullptr) {
    client_.stop_reading();
    running_->abort();
  }
  auto ended = tasks_.join();
  co_await ended;
}

}  // namespace herdless::proxy
