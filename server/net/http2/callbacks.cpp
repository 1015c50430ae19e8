#include "net/http2/connection.hpp"

namespace herdless::net {
namespace {

constexpr size_t frame_head_size = 9;

std::string_view text_at(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

bool ends_stream(const nghttp2_frame& frame) {
  return (frame.hd.type == NGHTTP2_HEADERS || frame.hd.type == NGHTTP2_DATA) &&
         (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

// This gives a callback nghttp2's signature, and keeps exceptions out of its C.
template <auto callback>
struct ForC;
template <typename... Arguments, int (*callback)(Http2Connection&, Arguments...)>
struct ForC<callback> {
  static int call(nghttp2_session*, Arguments... arguments, void* self) noexcept {
    try {
      return callback(*static_cast<Http2Connection*>(self), arguments...);
    } catch (const std::exception&) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
  }
};

}  // namespace

// These are the functions that nghttp2 calls.
struct Http2Connection::Callbacks {
  static int begin_head(Http2Connection& self, const nghttp2_frame* frame) {
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    const int32_t id = frame->hd.stream_id;
    // A stream that the client resets frees its place at once, but its handler may take a while to end.
    if (self.streams_.size() >= 2 * self.limits().max_streams)
      return nghttp2_submit_rst_stream(self.session(), NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
    Http2Stream& stream = self.streams_.emplace_front(self, id);
    stream.place = self.streams_.begin();
    self.head_due_ = now() + self.limits().head_timeout;
    return nghttp2_session_set_stream_user_data(self.session(), id, &stream);
  }

  static int take_field(Http2Connection& self, const nghttp2_frame* frame, const uint8_t* name,
                        size_t name_size, const uint8_t* value, size_t value_size, uint8_t) {
    Http2Stream* stream = self.find_stream(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    const auto add =
        frame->headers.cat == NGHTTP2_HCAT_REQUEST ? &RequestBuilder::add : &RequestBuilder::add_trailer;
    const bool goes_on = (stream->builder.*add)(text_at(name, name_size), text_at(value, value_size));
    return goes_on ? 0 : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }

  static int take_data(Http2Connection& self, uint8_t, int32_t id, const uint8_t* data, size_t size) {
    if (Http2Stream* stream = self.find_stream(id)) stream->take_data(text_at(data, size));
    return nghttp2_session_consume_connection(self.session(), size);
  }

  static int take_frame(Http2Connection& self, const nghttp2_frame* frame) {
    if (frame->hd.type == NGHTTP2_RST_STREAM) self.count_reset();
    if (frame->hd.type == NGHTTP2_PING && (frame->hd.flags & NGHTTP2_FLAG_ACK) != 0)
      self.refuse_further_streams();
    Http2Stream* stream = self.find_stream(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      self.head_due_ = never;
      if (!self.admit(*stream, !ends_stream(*frame))) return 0;
    }
    if (ends_stream(*frame)) stream->take_end_of_request();
    return 0;
  }

  // It follows at once on Http2Stream::offer_data(), so no reset can come between the two.
  static int write_data(Http2Connection& self, nghttp2_frame* frame, const uint8_t* frame_head, size_t size,
                        nghttp2_data_source*) {
    self.out_ += text_at(frame_head, frame_head_size);
    self.find_stream(frame->hd.stream_id)->give_data(self.out_, size);
    self.is_paused_ = self.is_output_full();
    return self.is_paused_ ? NGHTTP2_ERR_PAUSE : 0;
  }

  static int note_sent(Http2Connection& self, const nghttp2_frame* frame) {
    // These three codes are caused by the origin or a timeout, and not by the client.
    // A trusted proxy does not lose its connection for the refusals that one of its clients causes.
    const auto is_provoked = [&](uint32_t code) {
      if (code == NGHTTP2_REFUSED_STREAM && self.is_from_proxy_) return false;
      return code != NGHTTP2_NO_ERROR && code != NGHTTP2_INTERNAL_ERROR && code != NGHTTP2_CANCEL;
    };
    if (frame->hd.type == NGHTTP2_RST_STREAM && is_provoked(frame->rst_stream.error_code)) self.count_reset();
    Http2Stream* stream = ends_stream(*frame) ? self.find_stream(frame->hd.stream_id) : nullptr;
    if (stream != nullptr) stream->note_answered();
    return 0;
  }

  static int note_unsent(Http2Connection& self, const nghttp2_frame* frame, int error) {
    if (frame->hd.type != NGHTTP2_HEADERS || error != NGHTTP2_ERR_FRAME_SIZE_ERROR) return 0;
    return nghttp2_submit_rst_stream(self.session(), NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                     NGHTTP2_INTERNAL_ERROR);
  }

  static int note_closed(Http2Connection& self, int32_t id, uint32_t) {
    Http2Stream* stream = self.find_stream(id);
    if (stream == nullptr) return 0;
    if (stream->has_begun) {
      stream->note_closed();
      return 0;
    }
    // Only the newest stream can be in the middle of its head.
    if (stream->place == self.streams_.begin()) self.head_due_ = never;
    self.streams_.erase(stream->place);
    return 0;
  }
};

nghttp2_session* Http2Connection::new_session() {
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  nghttp2_session* session = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&options) == 0) {
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, ForC<Callbacks::begin_head>::call);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, ForC<Callbacks::take_field>::call);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, ForC<Callbacks::take_data>::call);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, ForC<Callbacks::take_frame>::call);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, ForC<Callbacks::write_data>::call);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, ForC<Callbacks::note_sent>::call);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, ForC<Callbacks::note_unsent>::call);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, ForC<Callbacks::note_closed>::call);
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    // HTTP/1 allows a space around a value, and gateways pass it on.
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, 4 * limits().max_response_head);
    nghttp2_session_server_new2(&session, callbacks, this, options);
  }
  nghttp2_session_callbacks_del(callbacks);
  nghttp2_option_del(options);
  if (session == nullptr) throw std::bad_alloc();
  return session;
}

}  // namespace herdless::net
