#pragma once

#include <cstdint>
#include <string_view>

#include <optional>
#include "http/text/text.hpp"

namespace herdless::http {

struct Range {
  enum class Kind { whole, part, unsatisfiable };
  Kind kind = Kind::whole;
  uint64_t offset = 0;
  uint64_t size = 0;
};

// Whether a Range field asks for the body from its first byte to its last, as a media player's first request
// does.
inline bool is_open_from_start(std::string_view field) {
  return iequals(field, "bytes=0-");
}

// Applies a Range field to a body. One that is malformed, or asks for several separate parts, selects
// the whole body, as RFC 9110 section 14.2 allows.
Range select_range(std::string_view field, uint64_t body_size);

// A 206 holds the bytes `first` to `last` of a body of `length` bytes.
struct ContentRange {
  uint64_t first = 0;
  uint64_t last = 0;
  uint64_t length = 0;
};
// Returns nothing unless the field has all three numbers.
std::optional<ContentRange> parse_content_range(std::string_view field);

}  // namespace herdless::http
