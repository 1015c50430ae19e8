#include "net/http2/stream.hpp"

#include "net/http2/connection.hpp"

namespace herdless::net {
namespace {

constexpr int32_t wide_window = 1 << 20;

// The result is valid until this thread's next call. nghttp2 copies it, and puts the names in lower case.
std::span<const nghttp2_nv> fields_to_send(const http::HeadView& head, std::optional<uint64_t> length) {
  thread_local std::vector<nghttp2_nv> fields;
  thread_local std::optional<http::FormattedValue> status_text, length_text;
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  const auto add = [&](http::Field field) {
    fields.push_back(
        {bytes(field.name), bytes(field.value), field.name.size(), field.value.size(), NGHTTP2_NV_FLAG_NONE});
  };
  fields.clear();
  add({":status", status_text.emplace(head.status())});
  head.for_each_field(add);
  if (length && http::status_has_body(head.status())) add({"content-length", length_text.emplace(*length)});
  return fields;
}

}  // namespace

Http2Stream::Http2Stream(Http2Connection& connection, int32_t number)
    : id(number),
      workspace(connection.server().borrow_workspace()),
      builder(workspace->new_request(20), connection.server().limits()),
      connection_(connection) {}

Http2Stream::~Http2Stream() {
  connection_.release(*this);
  connection_.server().return_workspace(std::move(workspace));
}

const Peer& Http2Stream::peer() const {
  return connection_.peer();
}

size_t Http2Stream::request_bytes(bool has_body) {
  constexpr size_t state = 1536;  // this object, its workspace and nghttp2's stream
  const auto length = has_body ? http::parse_decimal(incoming().head.fields.value("Content-Length")) : 0;
  // A string takes up to twice its size while it grows.
  return state + 2 * (builder.head_size() +
                      std::min<uint64_t>(length.value_or(UINT64_MAX), NGHTTP2_INITIAL_WINDOW_SIZE));
}

bool Http2Stream::may_yet_lack_body() {
  const http::RequestHead& head = incoming().head;
  return !request_has_ended_ && arrived_.empty() && !is_closed_ && (head.is_get() || head.is_head()) &&
         !head.fields.has("Content-Length") && !head.fields.has("Expect");
}

Task<> Http2Stream::await_body() {
  const Time deadline = now() + 1s;
  for (Wake wake = Wake::ready; wake == Wake::ready && may_yet_lack_body();)
    wake = co_await readable_.wait(connection_.server().loop(), deadline);
}

void Http2Stream::end() {
  // RFC 9113 section 8.1: a whole answer may come before the whole request.
  reset(is_answered_ ? NGHTTP2_NO_ERROR : NGHTTP2_INTERNAL_ERROR);
  nghttp2_session_set_stream_user_data(connection_.session(), id, nullptr);
}

void Http2Stream::reset(uint32_t code) {
  if (is_closed_) return;
  nghttp2_submit_rst_stream(connection_.session(), NGHTTP2_FLAG_NONE, id, code);
  note_closed();
}

void Http2Stream::note_answered() {
  is_answered_ = true;
  sent_.notify();
}

void Http2Stream::note_closed() {
  if (std::exchange(is_closed_, true)) return;
  unsent_ = {};
  readable_.notify();
  sent_.notify();
  if (on_departure_ && has_left()) on_departure_();
}

void Http2Stream::mark_endless() {
  is_endless_ = true;
  drain();
}

void Http2Stream::drain() {
  if (is_endless_ && connection_.server().closes_endless()) reset(NGHTTP2_CANCEL);
}

void Http2Stream::take_data(std::string_view data) {
  arrived_ += data;
  readable_.notify();
}

void Http2Stream::take_end_of_request() {
  request_has_ended_ = true;
  readable_.notify();
}

void Http2Stream::stop_reading() {
  is_reading_stopped_ = true;
  readable_.notify();
}

// A wide window lets a large upload send more for each round trip. It only adds speed, so it leaves half of
// the room for further requests.
void Http2Stream::widen_window() {
  has_wide_window_ = share->has_room_for_twice(wide_window) && share->try_add(wide_window);
  if (!has_wide_window_) return;
  reserved += wide_window;
  nghttp2_session_set_local_window_size(connection_.session(), NGHTTP2_FLAG_NONE, id, wide_window);
}

Task<BodyPiece> Http2Stream::read_body() {
  const Limits& limits = connection_.server().limits();
  if (!request_has_ended_ && !is_closed_) {
    if (std::exchange(incoming().expects_continue, false))
      submit_interim(http::ResponseHead::with_status(100));
    if (!has_wide_window_ && incoming().framing.length.value_or(UINT64_MAX) > NGHTTP2_INITIAL_WINDOW_SIZE)
      widen_window();
    // The reader is done with the previous piece only now, so the window opens only now.
    nghttp2_session_consume_stream(connection_.session(), id, being_read_.size());
    connection_.transmit();
  }
  std::string().swap(being_read_);
  Wake wake = Wake::ready;
  for (const Time deadline = now() + limits.body_timeout;
       wake == Wake::ready && arrived_.empty() && !request_has_ended_ && !is_closed_ && !is_reading_stopped_;)
    wake = co_await readable_.wait(connection_.server().loop(), deadline);

  being_read_.swap(arrived_);
  received_ += being_read_.size();
  BodyPiece piece{being_read_, request_has_ended_};
  if (received_ > limits.max_request_body) piece.fault = Fault::body_too_large;
  if (is_closed_ && !request_has_ended_) piece = {{}, false, Fault::reset};
  if (wake != Wake::ready || is_reading_stopped_)
    piece = {{}, false, wake == Wake::timeout ? Fault::body_timeout : Fault::cancelled};
  if (piece.fault != Fault::none) incoming().fault = piece.fault;
  co_return piece;
}

void Http2Stream::submit_interim(const http::HeadView& head) {
  const std::span<const nghttp2_nv> fields = fields_to_send(head, std::nullopt);
  nghttp2_submit_headers(connection_.session(), NGHTTP2_FLAG_NONE, id, nullptr, fields.data(), fields.size(),
                         nullptr);
}

Task<> Http2Stream::send_interim(const http::ResponseHead& head) {
  if (!is_closed_) submit_interim(head);
  connection_.transmit();
  co_return;
}

void Http2Stream::begin_response(const http::HeadView& head, std::optional<uint64_t> length) {
  incoming().expects_continue = false;
  if (is_closed_) return;
  const std::span<const nghttp2_nv> fields = fields_to_send(head, length);
  const nghttp2_data_provider body{{}, offer_data};
  const bool has_body = carries_body(head.status()) && length != uint64_t{0};
  if (nghttp2_submit_response(connection_.session(), id, fields.data(), fields.size(),
                              has_body ? &body : nullptr) != 0)
    reset(NGHTTP2_INTERNAL_ERROR);
}

Task<Fault> Http2Stream::send(http::Bytes bytes, bool last) {
  if (!is_closed_) {
    unsent_ = bytes;
    unsent_is_last_ = last;
    if (std::exchange(is_deferred_, false)) nghttp2_session_resume_data(connection_.session(), id);
  }
  connection_.transmit();
  const Duration timeout = connection_.server().limits().send_timeout;
  while (!is_closed_ && (last ? !is_answered_ : unsent_.size > 0)) {
    const size_t unsent = unsent_.size;
    const Wake wake = co_await sent_.wait(connection_.server().loop(), now() + timeout);
    if (wake == Wake::ready || (wake == Wake::timeout && unsent_.size < unsent)) continue;
    if (wake == Wake::timeout) log_dropped(peer(), Fault::send_timeout, "a stream of ");
    reset(NGHTTP2_CANCEL);
  }
  co_return has_left() ? Fault::reset : Fault::none;
}

ssize_t Http2Stream::offer_data(nghttp2_session* session, int32_t number, uint8_t*, size_t room,
                                uint32_t* flags, nghttp2_data_source*, void*) {
  auto* self = static_cast<Http2Stream*>(nghttp2_session_get_stream_user_data(session, number));
  if (self == nullptr || self->is_closed_) return NGHTTP2_ERR_DEFERRED;
  self->is_deferred_ = self->unsent_.size == 0 && !self->unsent_is_last_;
  if (self->is_deferred_) return NGHTTP2_ERR_DEFERRED;
  *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (self->unsent_is_last_ && self->unsent_.size <= room) *flags |= NGHTTP2_DATA_FLAG_EOF;
  return static_cast<ssize_t>(std::min(room, self->unsent_.size));
}

void Http2Stream::give_data(std::string& out, size_t size) {
  unsent_.part(0, size).append_to(out);
  unsent_.remove_prefix(size);
  if (unsent_.size == 0) sent_.notify();
}

}  // namespace herdless::net
