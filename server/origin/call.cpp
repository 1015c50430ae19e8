#include "origin/call.hpp"

#include "observe/log.hpp"

namespace herdless::origin {

using net::Fault;
using Kind = http::Framing::Kind;

constexpr int max_interim_responses = 100;

void Call::prepare(const http::RequestHead& request, const http::Framing& framing, std::string_view upgrade) {
  request_framing_ = framing;
  is_head_ = request.is_head();
  wants_upgrade_ = !upgrade.empty();
  repeatable_ = (request.is_get() || is_head_) && !framing.has_body();
  // An origin may leave the body of one of these unread.
  const bool expects_no_body =
      request.is_get() || is_head_ || request.method == "OPTIONS" || request.method == "TRACE";
  may_reuse_ = repeatable_ || (settings().reuse == Reuse::always && !expects_no_body);
  head_text_.reserve(request.target.size() + request.fields.wire().size() + 128);
  append(head_text_, request.method, ' ', request.target, " HTTP/1.1\r\n", request.fields.wire(),
         "Via: ", request.version_text(), " herdless\r\n");
  if (framing.length) append(head_text_, "Content-Length: ", *framing.length, "\r\n");
  if (framing.kind == Kind::chunked) head_text_.append("Transfer-Encoding: chunked\r\n");
  if (wants_upgrade_) append(head_text_, "Connection: upgrade\r\nUpgrade: ", upgrade, "\r\n");
  // An origin that ignores a body would read it as the next request, so there is no next request.
  if (framing.has_body() && !may_reuse_) head_text_.append("Connection: close\r\n");
  head_text_.append("\r\n");
}

bool Call::attach_body(std::string_view whole) {
  // What any socket takes at once, so that an early answer is never waiting behind it.
  constexpr size_t largest = size_t{8} << 10U;
  has_sent_body_ = whole.size() <= largest;
  if (has_sent_body_) head_text_.append(whole);
  return has_sent_body_;
}

Task<Fault> Call::connect(AddressBook& book, const net::TlsContext* tls, const std::string* host) {
  tls_ = tls;
  handshake_failed_ = false;
  host_ = host;
  book_ = &book;
  // The origin may close an idle connection just as we write, so what cannot be repeated gets a new one.
  connection_ = may_reuse_ ? pool_.take(book_->generation(), !repeatable_) : nullptr;
  is_reused_ = connection_ != nullptr;
  may_retry_ = is_reused_ && repeatable_;
  Fault fault = Fault::none;
  if (!connection_) fault = co_await open_connection();
  co_return fault;
}

Task<Fault> Call::open_connection() {
  connection_.reset();
  const Time deadline = net::now() + settings().connect_timeout;
  const uint64_t generation = book_->generation();
  const std::vector<net::Address> addresses = co_await book_->addresses(pool_.loop(), deadline);
  Fault fault = Fault::unreachable;
  for (size_t i = 0; i < addresses.size() && fault != Fault::none && fault != Fault::cancelled; ++i) {
    connection_ = std::make_unique<Connection>(pool_.loop(), generation);
    // Each address gets an equal share of the time that is left.
    const Time give_up = net::now() + (deadline - net::now()) / static_cast<int64_t>(addresses.size() - i);
    fault = co_await connection_->stream.connect(addresses[i], give_up);
    if (fault == Fault::no_socket) break;
    if (fault == Fault::unreachable || fault == Fault::connect_timeout)
      book_->report_unreachable(addresses[i]);
  }
  if (fault != Fault::none || tls_ == nullptr) co_return fault;
  net::Stream& stream = connection_->stream;
  Task<std::string> handshake = stream.start_tls(tls_->client_session(*host_), deadline);
  const std::string problem = co_await handshake;
  if (problem.empty()) co_return Fault::none;
  handshake_failed_ = true;
  observe::log_warning("origin tls", concat("no TLS with origin ", *host_, ": ", problem,
                                            "; see origin.ca_file and origin.tls_name"));
  co_return Fault::unreachable;
}

Task<Fault> Call::send_head() {
  const net::Outgoing data{head_text_, {}, {}};
  const Fault fault = co_await connection_->stream.write(data, settings().response_timeout);
  last_sent_ = net::now();
  sending_ = request_framing_.has_body() && !has_sent_body_;
  // On a reused connection the read will fail as well, and retry.
  co_return may_retry_&& fault == Fault::reset ? Fault::none : fault;
}

Task<Fault> Call::send_body(std::string_view data, bool last) {
  std::string chunk_line;
  net::Outgoing piece{{}, http::Bytes::of(data), {}};
  if (request_framing_.kind == Kind::chunked) {
    if (!data.empty()) http::append_chunk_line(chunk_line, data.size());
    piece.before = chunk_line;
    piece.after = data.empty() ? "0\r\n\r\n" : last ? "\r\n0\r\n\r\n" : "\r\n";
  }
  sending_ = false;  // the clock runs while it is the origin that we wait for
  last_sent_ = net::now();
  const Fault fault = co_await connection_->stream.write(piece, settings().response_timeout);
  last_sent_ = net::now();
  has_sent_body_ = last && fault == Fault::none;
  sending_ = !last && fault == Fault::none && request_framing_.has_body();
  if (last && request_framing_.kind == Kind::until_close) connection_->stream.finish_writing();
  co_return fault;
}

Task<Fault> Call::read_head(http::ResponseHead& head) {
  Fault fault = co_await receive_head(head);
  if (may_retry_ && !aborted_ && (fault == Fault::closed || fault == Fault::reset)) {
    may_retry_ = false;
    fault = co_await open_connection();
    if (fault == Fault::none) fault = co_await send_head();
    if (fault == Fault::none) fault = co_await receive_head(head);
  }
  co_return fault == Fault::none ? accept_head(head) : fault;
}

Task<Fault> Call::receive_head(http::ResponseHead& head) {
  net::MessageReader& reader = connection_->reader;
  // While the client is still sending, its own timeout applies and the origin is not late.
  const auto deadline = [&] { return (sending_ ? net::now() : last_sent_) + settings().response_timeout; };
  Fault fault = reader.take_head(limits_, head);
  while (fault == Fault::again) {
    const net::Wake wake = co_await connection_->stream.readable(deadline());
    if (wake == net::Wake::cancelled) co_return Fault::cancelled;
    if (net::now() >= deadline()) co_return Fault::head_timeout;
    fault = reader.try_fill(connection_->stream, net::MessageReader::body_read_size / 4);
    if (fault == Fault::none) {
      may_retry_ = false;
      fault = reader.take_head(limits_, head);
    }
  }
  co_return fault;
}

Fault Call::accept_head(http::ResponseHead& head) {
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

Task<net::BodyPiece> Call::read_body(Duration patience, Time deadline) {
  Time quiet_since = net::now();
  net::BodyPiece piece;
  for (;;) {
    piece = co_await connection_->reader.read_body(connection_->stream,
                                                   std::min(quiet_since + patience, deadline));
    if (piece.fault != Fault::body_timeout || last_sent_ <= quiet_since || net::now() >= deadline) break;
    quiet_since = last_sent_;
  }
  // Shutting our own socket down reads as a clean close, which would complete a body with no framing.
  if (aborted_) piece = {{}, false, Fault::cancelled};
  co_return piece;
}

void Call::abort() {
  aborted_ = true;
  if (connection_) connection_->stream.shut_down();
}

void Call::release_connection() {
  // A tunnel may have bytes left to send, which only an orderly close delivers.
  if (!connection_ || wants_upgrade_) return;
  const bool is_over =
      has_answer_ && !aborted_ && connection_->reader.body_done() && connection_->reader.buffered() == 0;
  if (is_over && reusable_) return pool_.put(std::move(connection_), settings().idle_timeout);
  connection_->stream.reset_on_close();
  if (is_over) pool_.see_off(std::move(connection_));
}

}  // namespace herdless::origin
