#pragma once

#include <zlib.h>

#include <optional>
#include <string>
#include <string_view>

namespace herdless::cache {

constexpr std::string_view gzip_magic = "\x1f\x8b";

// Unpacks gzip a step at a time.
class Inflater {
 public:
  // The memory that zlib allocates for one stream.
  static constexpr size_t footprint = size_t{40} << 10U;

  Inflater() : code_(inflateInit2(&stream_, MAX_WBITS + 16)) {}
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&stream_); }

  // Appends up to `most` bytes to `text`, and returns how much of `packed` it has used. Damaged input, and
  // whatever follows the end, is used up without a result.
  size_t write(std::string_view packed, std::string& text, size_t most);
  bool is_complete() const { return code_ == Z_STREAM_END; }

 private:
  z_stream stream_{};
  int code_;
};

// Stops a little past `most` bytes. It returns nothing if the input is damaged or cut short.
std::optional<std::string> gunzip(std::string_view packed, size_t most);

}  // namespace herdless::cache
