#pragma once

#include "http/message/bytes.hpp"
#include "policy/request/key.hpp"

namespace herdless::cache {

// A large file's entry has an outline in place of its body. Each slice is a page of its own, whose key holds
// the outline's id. Each version of a file has another id, so the slices of two versions are never mixed.
struct Outline {
  uint64_t id = 0;
  uint64_t length = 0;
  uint64_t slice_size = 0;

  static Outline in(const http::Bytes& body) {
    const std::string text = body.text();
    std::string_view rest = text;
    const auto number = [&] { return http::parse_decimal(http::take_until(rest, ' ')).value_or(1); };
    return {number(), number(), number()};
  }
  std::string text() const { return concat(id, ' ', length, ' ', slice_size); }

  // The number of slices that hold the first `bytes` bytes.
  uint64_t count_through(uint64_t bytes) const { return (bytes + slice_size - 1) / slice_size; }
  uint64_t count() const { return count_through(length); }
  uint64_t start_of(uint64_t slice) const { return std::min(slice * slice_size, length); }
  uint64_t size_of(uint64_t slice) const { return start_of(slice + 1) - start_of(slice); }
  std::string key_of(std::string_view file, uint64_t slice) const {
    return concat(file, policy::slice_mark, id, ' ', slice);
  }
};

}  // namespace herdless::cache
