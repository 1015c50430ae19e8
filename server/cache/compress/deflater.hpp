#pragma once

#include <zlib.h>

#include <array>
#include <string>

namespace herdless::cache {

class Deflater {
 public:
  enum class Wrapper { none = -MAX_WBITS, gzip = MAX_WBITS + 16 };
  // The memory that zlib allocates for one stream.
  static constexpr size_t footprint = size_t{262} << 10U;

  Deflater(Wrapper wrapper, int level)
      : is_ready_(deflateInit2(&stream_, level, Z_DEFLATED, static_cast<int>(wrapper), 8,
                               Z_DEFAULT_STRATEGY) == Z_OK) {}
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&stream_); }

  // `take` is given what comes out, and says whether it had room.
  template <typename Take>
  bool write(std::string& block, int flush, const Take& take) {
    if (!is_ready_) return false;
    stream_.next_in = reinterpret_cast<Bytef*>(block.data());
    stream_.avail_in = static_cast<uInt>(block.size());
    std::array<char, size_t{64} << 10U> made;
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(made.data());
      stream_.avail_out = made.size();
      deflate(&stream_, flush);
      if (!take(std::string_view(made.data(), made.size() - stream_.avail_out))) return false;
    } while (stream_.avail_out == 0);
    return true;
  }

 private:
  z_stream stream_{};
  bool is_ready_;
};

}  // namespace herdless::cache
