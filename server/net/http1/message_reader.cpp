#include "net/http1/message_reader.hpp"

#include <cstring>

#include "net/http1/head_parser.hpp"
#include "net/http1/plain_head.hpp"

namespace herdless::net {

void MessageReader::make_room(size_t room) {
  if (begin_ == end_) begin_ = end_ = 0;
  if (capacity_ - end_ >= (room + 1) / 2) return;
  const size_t size = buffered();
  if (capacity_ - size >= (room + 1) / 2) {
    std::memmove(data_.get(), data_.get() + begin_, size);
  } else {
    capacity_ = 2 * size + room;
    auto larger = std::make_unique_for_overwrite<char[]>(capacity_);
    if (size > 0) std::memcpy(larger.get(), data_.get() + begin_, size);
    data_ = std::move(larger);
  }
  begin_ = 0;
  end_ = size;
}

template <typename Head>
Fault MessageReader::take_head(const Limits& limits, Head& head) {
  if (const size_t size = scanned_ == 0 ? take_plain_head(input(), limits, head) : 0; size > 0) {
    begin_ += size;
    return Fault::none;
  }
  constexpr bool is_request = std::is_same_v<Head, http::RequestHead>;
  const size_t limit = is_request ? limits.max_request_head : limits.max_response_head;
  // RFC 9112 section 2.2: empty lines may come before a message.
  while (input().starts_with("\r\n")) {
    begin_ += 2;
    scanned_ = 0;
  }
  const std::string_view bytes = input().substr(0, limit);
  // What no head starts with, such as a TLS handshake, is refused without waiting for a line to end.
  if (!bytes.empty() && bytes != "\r" && !http::is_token(bytes.substr(0, 1))) return Fault::malformed;
  for (size_t end = bytes.find('\n', scanned_); end != std::string_view::npos;
       end = bytes.find('\n', end + 1)) {
    if (bytes[end - 1] != '\r') return Fault::malformed;
    if (bytes[end - 2] != '\n') continue;
    begin_ += end + 1;
    scanned_ = 0;
    return parse_head(bytes.substr(0, end + 1), limits, head);
  }
  scanned_ = bytes.size();
  if (is_request && buffered() > limits.max_target) {
    std::string_view line = http::before(input(), '\n');
    http::take_until(line, ' ');
    if (http::before(line, ' ').size() > limits.max_target) return Fault::target_too_long;
  }
  return bytes.size() >= limit ? Fault::head_too_large : Fault::again;
}

template Fault MessageReader::take_head(const Limits&, http::RequestHead&);
template Fault MessageReader::take_head(const Limits&, http::ResponseHead&);

void MessageReader::start_body(const http::Framing& framing, const Limits& limits) {
  decoder_ = http::BodyDecoder(framing, limits.max_chunk_line, limits.max_trailers);
}

BodyPiece MessageReader::take_body() {
  using Error = http::BodyDecoder::Error;
  char* start = data_.get() + begin_;
  const http::BodyDecoder::Step step = decoder_.decode({start, buffered()});
  begin_ += step.consumed;
  switch (step.error) {
    case Error::malformed: return {{}, false, Fault::malformed};
    case Error::chunk_line_too_long: return {{}, false, Fault::chunk_line_too_long};
    case Error::trailers_too_long: return {{}, false, Fault::trailers_too_long};
    case Error::none: break;
  }
  return {{start, step.decoded},
          decoder_.done(),
          step.decoded > 0 || decoder_.done() ? Fault::none : Fault::again};
}

Task<BodyPiece> MessageReader::read_body(Stream& stream, Time deadline, size_t read_size) {
  BodyPiece piece = take_body();
  while (piece.fault == Fault::again) {
    // Waiting first, even where data may be ready, lets the worker's other connections have their turn.
    const Wake wake = co_await stream.readable(deadline);
    Fault fault = wake == Wake::timeout ? Fault::body_timeout : Fault::cancelled;
    if (wake == Wake::ready) fault = try_fill(stream, read_size);
    if (fault == Fault::closed) decoder_.on_clean_close();
    const bool can_go_on = fault == Fault::none || fault == Fault::again || decoder_.done();
    piece = can_go_on ? take_body() : BodyPiece{{}, false, fault};
  }
  co_return piece;
}

}  // namespace herdless::net
