#include "cache/compress/gzip_joiner.hpp"

#include <zlib.h>

namespace herdless::cache {
namespace {

constexpr size_t block_head_size = 5;

void append_little_endian(std::string& out, uint64_t number, int bytes) {
  for (; bytes > 0; --bytes, number >>= 8U) out += static_cast<char>(number & 0xffU);
}

}  // namespace

size_t GzipJoiner::size_in_blocks(size_t text_size) {
  return text_size + (text_size + largest_block - 1) / largest_block * block_head_size;
}

void GzipJoiner::count(const Layout::Deflated::Run& run, size_t plain_size) {
  checksum_ = crc32_combine_op(checksum_, run.checksum, run.checksum_shift);
  size_ += plain_size;
}

// RFC 1951 section 3.2.4.
void GzipJoiner::append_block(std::string& out, std::string_view text) {
  out += '\0';
  append_little_endian(out, text.size(), 2);
  append_little_endian(out, ~text.size(), 2);
  out += text;
  checksum_ = crc32_z(checksum_, reinterpret_cast<const Bytef*>(text.data()), text.size());
  size_ += text.size();
}

void GzipJoiner::append_trailer(std::string& out) const {
  constexpr uint64_t empty_last_block = 3;
  append_little_endian(out, empty_last_block, 2);
  append_little_endian(out, checksum_, 4);
  append_little_endian(out, size_, 4);
}

}  // namespace herdless::cache
