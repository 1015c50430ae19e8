#pragma once

#include "cache/object/layout.hpp"

namespace herdless::cache {

// Frames one gzip body (RFC 1952) around runs that were deflated apart, and text that was not deflated.
class GzipJoiner {
 public:
  static constexpr std::string_view header{"\x1f\x8b\x08\0\0\0\0\0\0\x03", 10};
  static constexpr size_t trailer_size = 10;
  // Text goes into blocks of at most this size.
  static constexpr size_t largest_block = size_t{8} << 10U;
  static size_t size_in_blocks(size_t text_size);

  // The caller sends the run's own bytes.
  void count(const Layout::Deflated::Run& run, size_t plain_size);
  void append_block(std::string& out, std::string_view text);
  void append_trailer(std::string& out) const;

 private:
  unsigned long checksum_ = 0;
  size_t size_ = 0;
};

}  // namespace herdless::cache
