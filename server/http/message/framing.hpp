#pragma once

#include <cstdint>
#include <optional>

#include "http/message/head.hpp"

namespace herdless::http {

// How the end of a body is found (RFC 9112 section 6.3).
struct Framing {
  enum class Kind { none, length, chunked, until_close };
  Kind kind = Kind::none;
  // The Content-Length, which the reply to a HEAD states without sending a body.
  std::optional<uint64_t> length;

  bool has_body() const { return kind != Kind::none && length != uint64_t{0}; }
};

// Both return nothing if two parsers could disagree about where the message ends.
std::optional<Framing> request_framing(const RequestHead& head);
std::optional<Framing> response_framing(const ResponseHead& head, bool answers_head);

bool wants_keep_alive(const Fields& fields, int version);

}  // namespace herdless::http
