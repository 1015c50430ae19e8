#pragma once

#include <span>

#include "http/message/framing.hpp"

namespace herdless::http {

// Removes the framing from a body as it arrives. Chunk extensions and trailers are checked and dropped.
class BodyDecoder {
 public:
  enum class Error { none, malformed, chunk_line_too_long, trailers_too_long };
  struct Step {
    size_t consumed = 0;  // bytes of the input that were used
    size_t decoded = 0;   // body bytes, now at the start of the input
    Error error = Error::none;
  };

  BodyDecoder() = default;
  BodyDecoder(const Framing& framing, size_t max_chunk_line, size_t max_trailers);

  // Decodes in place, and uses all of the input unless the body ends inside it.
  Step decode(std::span<char> input);
  void on_clean_close();
  bool done() const { return state_ == State::done; }

 private:
  enum class State {
    counted,
    until_close,
    size_start,
    size,
    after_size,
    extension,
    size_lf,
    data,
    data_cr,
    data_lf,
    trailer_start,
    trailer_name,
    trailer_value,
    trailer_lf,
    final_lf,
    done
  };

  Error take_framing_byte(char c);
  bool advance(char c);
  bool expect(bool as_expected, State next);

  State state_ = State::done;
  uint64_t remaining_ = 0;
  size_t framing_bytes_ = 0;  // of this chunk line, or of the trailers
  size_t max_chunk_line_ = 0;
  size_t max_trailers_ = 0;
};

// Appends the line that starts a chunk of this size.
void append_chunk_line(std::string& out, size_t size);

}  // namespace herdless::http
