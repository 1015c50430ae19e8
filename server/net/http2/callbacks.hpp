#pragma once

#include "net/http2/connection.hpp"

namespace herdless::net {

// The functions that nghttp2 calls.
struct Http2Connection::Callbacks {
  static nghttp2_session* new_session(Http2Connection& self);

  static int begin_head(Http2Connection& self, const nghttp2_frame* frame);
  static int take_field(Http2Connection& self, const nghttp2_frame* frame, const uint8_t* name,
                        size_t name_size, const uint8_t* value, size_t value_size, uint8_t flags);
  static int take_data(Http2Connection& self, uint8_t flags, int32_t id, const uint8_t* data, size_t size);
  static int take_frame(Http2Connection& self, const nghttp2_frame* frame);
  static int write_data(Http2Connection& self, nghttp2_frame* frame, const uint8_t* frame_head, size_t size,
                        nghttp2_data_source* source);
  static int note_sent(Http2Connection& self, const nghttp2_frame* frame);
  static int note_unsent(Http2Connection& self, const nghttp2_frame* frame, int error);
  static int note_closed(Http2Connection& self, int32_t id, uint32_t code);
};

}  // namespace herdless::net
