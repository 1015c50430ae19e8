#pragma once

#include <zlib.h>

#include "cache/object/layout.hpp"

namespace herdless::cache {

// Frames one gzip body (RFC 1952) around runs that were deflated apart, and text that was not deflated.
class GzipJoiner {
 public:
  static constexpr std::string_view header{"\x1f\x8b\x08\0\0\0\0\0\0\x03", 10};
  static constexpr size_t trailer_size = 10;
  // Text goes into blocks of at most this size.
  static constexpr size_t largest_block = size_t{8} << 10U;
  static size_t size_in_blocks(size_t text_size) {
    constexpr size_t block_head_size = 5;
    return text_size + (text_size + largest_block - 1) / largest_block * block_head_size;
  }

  // The caller sends the run's own bytes.
  void count(const Layout::Deflated::Run& run, size_t plain_size) {
    checksum_ = crc32_combine_op(checksum_, run.checksum, run.checksum_shift);
    size_ += plain_size;
  }

  // The block is not compressed (RFC 1951 section 3.2.4).
  void append_block(std::string& out, std::string_view text) {
    out += '\0';
    append_little_endian(out, text.size(), 2);
    append_little_endian(out, ~text.size(), 2);
    out += text;
    checksum_ = crc32_z(checksum_, reinterpret_cast<const Bytef*>(text.data()), text.size());
    size_ += text.size();
  }

  void append_trailer(std::string& out) const {
    constexpr uint64_t empty_last_block = 3;
    append_little_endian(out, empty_last_block, 2);
    append_little_endian(out, checksum_, 4);
    append_little_endian(out, size_, 4);
  }

 private:
  static void append_little_endian(std::string& out, uint64_t number, int bytes) {
    for (; bytes > 0; --bytes, number >>= 8U) out += static_cast<char>(number & 0xffU);
  }

  unsigned long checksum_ = 0;
  size_t size_ = 0;
};

}  // namespace herdless::cache
