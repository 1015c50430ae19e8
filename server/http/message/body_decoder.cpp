#include "http/message/body_decoder.hpp"

#include <algorithm>
#include <cstring>

namespace herdless::http {
namespace {

bool is_field_text(char c) {
  return c == '\t' || (static_cast<unsigned char>(c) >= ' ' && c != '\x7f');
}

}  // namespace

BodyDecoder::BodyDecoder(const Framing& framing, size_t max_chunk_line, size_t max_trailers)
    : max_chunk_line_(max_chunk_line), max_trailers_(max_trailers) {
  if (!framing.has_body()) return;
  if (framing.length) {
    state_ = State::counted;
    remaining_ = *framing.length;
  } else {
    state_ = framing.kind == Framing::Kind::chunked ? State::size_start : State::until_close;
  }
}

BodyDecoder::Step BodyDecoder::decode(std::span<char> input) {
  if (state_ == State::until_close) return {input.size(), input.size()};
  Step step;
  while (step.consumed < input.size() && !done() && step.error == Error::none) {
    if (state_ != State::counted && state_ != State::data) {
      step.error = take_framing_byte(input[step.consumed++]);
      continue;
    }
    const size_t size = std::min<uint64_t>(remaining_, input.size() - step.consumed);
    if (step.decoded != step.consumed) std::memmove(&input[step.decoded], &input[step.consumed], size);
    step.consumed += size;
    step.decoded += size;
    remaining_ -= size;
    if (remaining_ == 0) state_ = state_ == State::counted ? State::done : State::data_cr;
  }
  return step;
}

void BodyDecoder::on_clean_close() {
  if (state_ == State::until_close) state_ = State::done;
}

BodyDecoder::Error BodyDecoder::take_framing_byte(char c) {
  ++framing_bytes_;
  if (state_ >= State::trailer_start) {
    if (framing_bytes_ > max_trailers_) return Error::trailers_too_long;
  } else if (framing_bytes_ > max_chunk_line_) {
    return Error::chunk_line_too_long;
  }
  return advance(c) ? Error::none : Error::malformed;
}

bool BodyDecoder::expect(bool as_expected, State next) {
  if (as_expected) state_ = next;
  return as_expected;
}

bool BodyDecoder::advance(char c) {
  switch (state_) {
    case State::size_start:
    case State::size:
      if (const int digit = hex_value(c); digit >= 0) {
        if ((remaining_ >> 59U) != 0) return false;
        remaining_ = remaining_ * 16 + static_cast<uint64_t>(digit);
        return expect(true, State::size);
      }
      if (state_ == State::size_start) return false;
      [[fallthrough]];
    case State::after_size:
      return expect(c == '\r', State::size_lf) || expect(c == ';', State::extension) ||
             expect(c == ' ' || c == '\t', State::after_size);
    case State::extension: return expect(c == '\r', State::size_lf) || is_field_text(c);
    case State::size_lf:
      framing_bytes_ = 0;
      return expect(c == '\n', remaining_ == 0 ? State::trailer_start : State::data);
    case State::data_cr: return expect(c == '\r', State::data_lf);
    case State::data_lf: framing_bytes_ = 0; return expect(c == '\n', State::size_start);
    case State::trailer_start:
      return expect(c == '\r', State::final_lf) || expect(is_token({&c, 1}), State::trailer_name);
    case State::trailer_name: return expect(c == ':', State::trailer_value) || is_token({&c, 1});
    case State::trailer_value: return expect(c == '\r', State::trailer_lf) || is_field_text(c);
    case State::trailer_lf: return expect(c == '\n', State::trailer_start);
    case State::final_lf: return expect(c == '\n', State::done);
    default: return false;
  }
}

void append_chunk_line(std::string& out, size_t size) {
  std::array<char, 16> digits;
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), size, 16).ptr);
  out.append("\r\n");
}

}  // namespace herdless::http
