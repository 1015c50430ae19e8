#include "net/http1/connection.hpp"

#include "net/reserve.hpp"

namespace herdless::net {
namespace {

constexpr int max_requests_per_turn = 32;
// Up to this size, copying a body behind the head is cheaper than a gathering write.
constexpr size_t largest_copied_body = 2048;

}  // namespace

Task<> Http1Connection::run(bool over_limit) {
  // A connection that has sent nothing yet gets no longer than a head may take.
  Time idle_from = now();
  Time idle_until = idle_from + limits().head_timeout;
  int pipelined = 0;
  bool is_first_read = true;
  while (!state_.closing) {
    if (!workspace_ || workspace_->reader.buffered() == 0) {
      server_.return_workspace(std::move(workspace_));
      input_.resize(0);
      Wake wake = Wake::cancelled;
      // A client that has just been answered may be sending its next request, which closing would lose.
      if (server_.is_draining()) idle_until = std::min(idle_until, idle_from + drain_grace);
      if (!over_limit) {
        // The first request is often there already, and a client with only one may close its side at once.
        Wait input = std::exchange(is_first_read, false) ? Wait(Wake::ready)
                     : is_reused()                       ? stream_.readable_again(idle_from, idle_until)
                                                         : stream_.readable(idle_until);
        wake = co_await input;
      }
      stream_.cancel_reads(false);
      workspace_ = server_.borrow_workspace();
      const Fault read = workspace_->reader.try_fill(stream_, MessageReader::head_read_size);
      if (read == Fault::again && wake == Wake::ready) continue;
      if (read != Fault::none && !over_limit) co_return stream_.end_tls();
      pipelined = 0;
    } else if (++pipelined % max_requests_per_turn == 0) {
      const bool running = co_await sleep_for(server_.loop(), 0s);
      if (!running) co_return;
    }

    Fault fault = take_request();
    if (over_limit) fault = Fault::too_many_connections;
    if (fault == Fault::again && workspace_->reader.buffered() == 0) {
      // Only empty lines have come so far.
      if (now() >= idle_until) co_return;
      continue;
    }
    if (fault == Fault::again) fault = co_await read_rest_of_head();
    if (fault == Fault::closed || fault == Fault::reset || fault == Fault::cancelled) co_return;
    admit(fault);
    co_await server_.handle(*this);
    if (on_departure_) watch_for_departure(nullptr);

    if (!state_.finished) {
      // With no framing, a plain close would make the body look whole.
      if (state_.ends_at_close) stream_.reset_on_close();
      co_return;
    }
    ++answered_;
    idle_from = now();
    idle_until = idle_from + limits().idle_timeout;
  }
  const bool client_is_done = !incoming().keep_alive && incoming().fault == Fault::none &&
                              workspace_->reader.body_done() && workspace_->reader.buffered() == 0;
  if (client_is_done) co_return stream_.end_tls();
  co_await stream_.close_gently(over_limit ? 2s : 30s);
}

// What is already held moves to the client's account if that has room, and otherwise stays where it is.
void Http1Connection::charge_input_to(std::string_view client) {
  cache::Reservation own(server_.transit(), client, cache::Purpose::upload);
  if (own.try_resize(input_.bytes())) input_ = std::move(own);
}

Task<Fault> Http1Connection::read_rest_of_head() {
  const Time deadline = now() + limits().head_timeout;
  Fault fault = Fault::again;
  while (fault == Fault::again) {
    // The buffer doubles as it grows, and the parsed head is a copy.
    if (const size_t size = workspace_->reader.buffered(); size >= cache::Transit::allowance) {
      // Until the head is whole, only the peer is known.
      if (input_.bytes() == 0) charge_input_to(peer_.client());
      const bool has_room = co_await reserve(server_.loop(), input_, 3 * size, deadline, cache::Need::whole);
      if (!has_room) co_return Fault::head_timeout;
    }
    const Wake wake = co_await stream_.readable(deadline);
    if (wake != Wake::ready) co_return wake == Wake::timeout ? Fault::head_timeout : Fault::cancelled;
    fault = workspace_->reader.try_fill(stream_, MessageReader::head_read_size);
    if (fault == Fault::none) fault = take_request();
  }
  co_return fault;
}

void Http1Connection::admit(Fault fault) {
  Incoming& request = incoming();
  state_ = {};
  request.fault = fault != Fault::none ? fault : admit_request(request, limits());
  if (request.head.version < 11 && !request.head.fields.has("Host")) {
    request.head.fields.add("Host", stream_.local_address().text());
  }
  workspace_->reader.start_body(request.framing, limits());
  const bool has_large_body =
      request.framing.has_body() && request.framing.length.value_or(UINT64_MAX) > cache::Transit::allowance;
  if (has_large_body || input_.bytes() > 0)
    charge_input_to(server_.client_behind(peer_, request.head.fields).value_or(peer_.client()));
}

Task<BodyPiece> Http1Connection::read_body() {
  if (std::exchange(incoming().expects_continue, false)) {
    const Outgoing go_ahead{"HTTP/1.1 100 Continue\r\n\r\n", {}, {}};
    co_await stream_.write(go_ahead, limits().send_timeout);
  }
  const Time deadline = state_.tunnel ? never : now() + limits().body_timeout;
  const uint64_t length = state_.tunnel ? 0 : incoming().framing.length.value_or(UINT64_MAX);
  // A tunnel may be idle for hours, so it gets no more than the allowance.
  size_t read_size = cache::Transit::allowance;
  if (length > MessageReader::body_read_size) {
    if (input_.try_resize(std::max(input_.bytes(), MessageReader::body_read_size)))
      read_size = MessageReader::body_read_size;
  } else if (length > read_size) {
    // The handler may copy a body of this size whole, so smaller reads would not help.
    read_size = length;
    const bool has_room = co_await reserve(server_.loop(), input_, std::max(input_.bytes(), 2 * read_size),
                                           deadline, cache::Need::whole);
    if (!has_room) co_return BodyPiece{{}, false, incoming().fault = Fault::body_timeout};
  }
  BodyPiece piece = co_await workspace_->reader.read_body(stream_, deadline, read_size);
  state_.received += piece.data.size();
  if (!state_.tunnel && state_.received > limits().max_request_body) piece.fault = Fault::body_too_large;
  if (piece.fault != Fault::none) incoming().fault = piece.fault;
  co_return piece;
}

Task<> Http1Connection::send_interim(const http::ResponseHead& head) {
  if (incoming().head.version < 11) co_return;
  const std::string text = head.wire();
  const Outgoing interim{text, {}, "\r\n"};
  const Fault fault = co_await stream_.write(interim, limits().send_timeout);
  if (fault != Fault::none) stream_.shut_down();
}

void Http1Connection::begin_response(const http::HeadView& head, std::optional<uint64_t> length) {
  const int status = head.status();
  Incoming& request = incoming();
  std::string& out = workspace_->out;
  out.clear();
  head.append_as_http1(out);
  state_.closing = !request.keep_alive || server_.is_draining() || request.fault != Fault::none ||
                   !workspace_->reader.body_done();
  request.expects_continue = false;
  if (status == 101) {
    state_.ends_at_close = state_.closing = state_.tunnel = true;
    stream_.accept_close_without_notice();
    workspace_->reader.start_body({http::Framing::Kind::until_close, {}}, limits());
    out.append("Connection: upgrade\r\n\r\n");
    return;
  }
  if (http::status_has_body(status) && length) append(out, "Content-Length: ", *length, "\r\n");
  if (carries_body(status) && !length) {
    state_.chunked = request.head.version >= 11;
    if (!state_.chunked) state_.ends_at_close = state_.closing = true;
  }
  if (state_.chunked) out.append("Transfer-Encoding: chunked\r\n");
  if (state_.closing || request.head.version < 11)
    out.append(state_.closing ? "Connection: close\r\n" : "Connection: keep-alive\r\n");
  out.append("\r\n");
}

Task<Fault> Http1Connection::send(http::Bytes bytes, bool last) {
  std::string& out = workspace_->out;
  Outgoing data{{}, bytes, {}};
  if (state_.chunked) {
    if (bytes.size > 0) http::append_chunk_line(out, bytes.size);
    data.after = last ? "\r\n0\r\n\r\n" : "\r\n";
    // An empty piece is no chunk, and so has no line to end.
    if (bytes.size == 0) data.after.remove_prefix(2);
  }
  if (!data.body.in_file() && data.body.size <= largest_copied_body) {
    out.append(data.body.data, data.body.size).append(std::exchange(data.after, {}));
    data.body = {};
  }
  data.before = out;
  Fault fault = stream_.try_write(data);
  std::string rest;
  if (fault == Fault::again && data.body.is_fleeting) data.body = http::Bytes::of(rest = data.body.text());
  if (fault == Fault::again) fault = co_await stream_.write(data, limits().send_timeout);
  if (fault == Fault::send_timeout) {
    log_dropped(peer_, fault);
    stream_.reset_on_close();
  }
  out.clear();
  state_.finished = last && fault == Fault::none;
  if (state_.finished && state_.tunnel) stream_.finish_writing();
  co_return fault;
}

void Http1Connection::watch_for_departure(std::function<void()> notify) {
  on_departure_ = std::move(notify);
  // While there is a body to read, its reader is the one who notices.
  if (!on_departure_ || state_.left || !workspace_->reader.body_done()) return stream_.when_readable(nullptr);
  stream_.when_readable([this] { check_for_departure(); }, !is_reused());
}

void Http1Connection::check_for_departure() {
  // The end of the input is behind any pipelined requests, so those are read and kept, up to a point.
  const Fault fault = workspace_->reader.try_fill(stream_, MessageReader::head_read_size);
  if (fault == Fault::closed || fault == Fault::reset) {
    state_.left = true;
    on_departure_();
  } else if (workspace_->reader.buffered() < cache::Transit::allowance) {
    stream_.when_readable([this] { check_for_departure(); });
  }
}

void Http1Connection::mark_endless() {
  state_.endless = true;
  drain();
}

void Http1Connection::drain() {
  if (!workspace_) return stream_.wake_reader();
  if (state_.endless && server_.closes_endless()) stream_.shut_down();
}

}  // namespace herdless::net
