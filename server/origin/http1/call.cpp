#include "origin/http1/call.hpp"

#include "observe/log.hpp"

namespace herdless::origin {

using net::Fault;
using Kind = http::Framing::Kind;

constexpr int max_interim_responses = 100;

void Http1Call::prepare(const OutgoingRequest& outgoing) {
  const http::RequestHead& request = *outgoing.head;
  const http::Framing& framing = request_framing_ = outgoing.framing;
  whole_body_ = outgoing.body;
  is_head_ = request.is_head();
  wants_upgrade_ = !outgoing.upgrade.empty();
  repeatable_ = (request.is_get() || is_head_) && !framing.has_body();
  // An origin may leave the body of one of these unread.
  const bool expects_no_body =
      request.is_get() || is_head_ || request.method == "OPTIONS" || request.method == "TRACE";
  may_reuse_ = repeatable_ || (settings_.reuse == Reuse::always && !expects_no_body);
  head_text_.reserve(request.target.size() + request.fields.wire().size() + 128);
  append(head_text_, request.method, ' ', request.target, " HTTP/1.1\r\n", request.fields.wire(),
         "Via: ", request.version_text(), " herdless\r\n");
  if (framing.length) append(head_text_, "Content-Length: ", *framing.length, "\r\n");
  if (framing.kind == Kind::chunked) head_text_.append("Transfer-Encoding: chunked\r\n");
  if (wants_upgrade_) append(head_text_, "Connection: upgrade\r\nUpgrade: ", outgoing.upgrade, "\r\n");
  // An origin that ignores a body would read it as the next request, so there is no next request.
  if (framing.has_body() && !may_reuse_) head_text_.append("Connection: close\r\n");
  head_text_.append("\r\n");
}

Task<Call::Connected> Http1Call::connect(Connector& connector, size_t replica) {
  connector_ = &connector;
  replica_ = replica;
  // The origin may close an idle connection just as we write, so what cannot be repeated gets a new one.
  connection_ = may_reuse_ ? pool_.take(connector.books[replica].generation(), !repeatable_) : nullptr;
  may_retry_ = connection_ && repeatable_;
  Connected connected{.is_reused = true};
  if (!connection_) connected = co_await open_connection();
  co_return connected;
}

Task<Call::Connected> Http1Call::check(Connector& connector, size_t replica) {
  connector_ = &connector;
  replica_ = replica;
  const Connected connected = co_await open_connection();
  // The close is an orderly one, since many apps log a reset as an error.
  if (connected.fault == Fault::none && connection_->stream.has_tls()) connection_->stream.end_tls();
  connection_.reset();
  co_return connected;
}

Task<Call::Connected> Http1Call::open_connection() {
  connection_.reset();
  AddressBook& book = connector_->books[replica_];
  const Time deadline = net::now() + settings_.connect_timeout;
  const uint64_t generation = book.generation();
  const std::vector<net::Address> addresses = co_await book.addresses(pool_.loop(), deadline);
  Fault fault = Fault::unreachable;
  for (size_t i = 0; i < addresses.size() && fault != Fault::none && fault != Fault::cancelled; ++i) {
    connection_ = std::make_unique<Connection>(pool_.loop(), generation);
    // Each address gets an equal share of the time that is left.
    const Time give_up = net::now() + (deadline - net::now()) / static_cast<int64_t>(addresses.size() - i);
    fault = co_await connection_->stream.connect(addresses[i], give_up);
    if (fault == Fault::no_socket) break;
    if (fault == Fault::unreachable || fault == Fault::connect_timeout) book.report_unreachable(addresses[i]);
  }
  const Endpoint& replica = connector_->replicas[replica_];
  if (fault != Fault::none || !replica.is_https()) co_return Connected{fault};
  const std::string& host = settings_.tls_name.empty() ? replica.host : settings_.tls_name;
  Task<std::string> handshake =
      connection_->stream.start_tls(connector_->tls->client_session(host), deadline);
  const std::string problem = co_await handshake;
  if (problem.empty()) co_return Connected();
  observe::log_warning("origin tls", concat("no TLS with origin ", host, ": ", problem,
                                            "; see origin.ca_file and origin.tls_name"));
  co_return Connected{.fault = Fault::unreachable, .handshake_failed = true};
}

Task<Fault> Http1Call::send() {
  const net::Outgoing data{head_text_, http::Bytes::of(whole_body_), {}};
  const Fault fault = co_await connection_->stream.write(data, settings_.response_timeout);
  last_sent_ = net::now();
  has_sent_body_ = !whole_body_.empty() && fault == Fault::none;
  awaits_client_ = request_framing_.has_body() && whole_body_.empty();
  // An origin that stops taking a body may have answered. On a reused connection the read fails, and retries.
  const bool reads_on = fault == Fault::reset && (may_retry_ || !whole_body_.empty());
  co_return reads_on ? Fault::none : fault;
}

Task<Fault> Http1Call::send_body(std::string_view data, bool last) {
  std::string chunk_line;
  net::Outgoing piece{{}, http::Bytes::of(data), {}};
  if (request_framing_.kind == Kind::chunked) {
    if (!data.empty()) http::append_chunk_line(chunk_line, data.size());
    piece.before = chunk_line;
    piece.after = data.empty() ? "0\r\n\r\n" : last ? "\r\n0\r\n\r\n" : "\r\n";
  }
  awaits_client_ = false;  // The timeout applies while we wait for the origin to take the bytes.
  last_sent_ = net::now();
  const Fault fault = co_await connection_->stream.write(piece, settings_.response_timeout);
  last_sent_ = net::now();
  has_sent_body_ = last && fault == Fault::none;
  awaits_client_ = !last && fault == Fault::none && request_framing_.has_body();
  if (last && request_framing_.kind == Kind::until_close) connection_->stream.finish_writing();
  co_return fault;
}

Task<Fault> Http1Call::read_head(http::ResponseHead& head) {
  // While the client is still sending, its own timeout applies and the origin is not late.
  const auto deadline = [&] {
    return (awaits_client_ ? net::now() : last_sent_) + settings_.response_timeout;
  };
  for (;;) {
    Fault fault = connection_->reader.take_head(limits_, head);
    if (fault != Fault::again) co_return fault == Fault::none ? accept_head(head) : fault;
    const net::Wake wake = co_await connection_->stream.readable(deadline());
    if (wake == net::Wake::cancelled) co_return Fault::cancelled;
    if (net::now() >= deadline()) co_return Fault::head_timeout;
    fault = connection_->reader.try_fill(connection_->stream, net::MessageReader::body_read_size / 4);
    if (fault == Fault::again) continue;
    if (std::exchange(may_retry_, false) && !aborted_ && (fault == Fault::closed || fault == Fault::reset)) {
      const Connected connected = co_await open_connection();
      fault = connected.fault;
      if (fault == Fault::none) fault = co_await send();
    }
    if (fault != Fault::none) co_return fault;
  }
}

Fault Http1Call::accept_head(http::ResponseHead& head) {
  const auto framing = http::response_framing(head, is_head_);
  if (!framing) return Fault::ambiguous_framing;
  const bool keep_alive = http::wants_keep_alive(head.fields, head.version);
  const std::string protocol = head.fields.joined("Upgrade");
  http::remove_hop_by_hop(head.fields);
  answer_framing_ = *framing;
  if (head.status == 101) {
    if (!wants_upgrade_ || protocol.empty()) return Fault::malformed;
    head.fields.add("Upgrade", protocol);
    request_framing_ = answer_framing_ = {Kind::until_close, {}};
    connection_->stream.accept_close_without_notice();
  } else if (head.status < 200) {
    return ++interim_count_ > max_interim_responses ? Fault::malformed : Fault::none;
  }
  has_answer_ = true;
  reusable_ = keep_alive && (!request_framing_.has_body() || (may_reuse_ && has_sent_body_)) &&
              !wants_upgrade_ && answer_framing_.kind != Kind::until_close;
  connection_->reader.start_body(answer_framing_, limits_);
  return Fault::none;
}

Task<net::BodyPiece> Http1Call::read_body(size_t room, Duration patience, Time deadline) {
  Time quiet_since = net::now();
  net::BodyPiece piece;
  for (;;) {
    const Time until = std::min(quiet_since + patience, deadline);
    piece = co_await connection_->reader.read_body(connection_->stream, until, room);
    if (piece.fault != Fault::body_timeout || last_sent_ <= quiet_since || net::now() >= deadline) break;
    quiet_since = last_sent_;
  }
  // Shutting our own socket down reads as a clean close, which would complete a body with no framing.
  if (aborted_) piece = {{}, false, Fault::cancelled};
  co_return piece;
}

void Http1Call::abort() {
  aborted_ = true;
  if (connection_) connection_->stream.shut_down();
}

Http1Call::~Http1Call() {
  // A tunnel may have bytes left to send, which only an orderly close delivers.
  if (!connection_ || wants_upgrade_) return;
  const bool is_over =
      has_answer_ && !aborted_ && connection_->reader.body_done() && connection_->reader.buffered() == 0;
  if (is_over && reusable_) {
    pool_.put(std::move(connection_), settings_.idle_timeout);
    return;
  }
  connection_->stream.reset_on_close();
  if (is_over) pool_.loop().spawn(pool_.close_after_origin(std::move(connection_)));
}

}  // namespace herdless::origin
