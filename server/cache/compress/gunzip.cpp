#include "cache/compress/gunzip.hpp"

#include <zlib.h>

namespace herdless::cache {

std::optional<std::string> gunzip(std::string packed, size_t most) {
  constexpr size_t step_size = 65536;
  z_stream stream{};
  if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) return std::nullopt;
  stream.next_in = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_in = static_cast<uInt>(packed.size());
  std::string text;
  int code = Z_OK;
  while (code == Z_OK && text.size() <= most) {
    text.resize(text.size() + step_size);
    stream.next_out = reinterpret_cast<Bytef*>(&text[text.size() - step_size]);
    stream.avail_out = step_size;
    code = inflate(&stream, Z_NO_FLUSH);
    text.resize(text.size() - stream.avail_out);
    // A file that was appended to has several members.
    if (code == Z_STREAM_END &&
        std::string_view(packed).substr(packed.size() - stream.avail_in).starts_with(gzip_magic))
      code = inflateReset(&stream);
  }
  inflateEnd(&stream);
  return code == Z_OK || code == Z_STREAM_END ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace herdless::cache
