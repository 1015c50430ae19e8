#include "cache/compress/encoder.hpp"

#include <brotli/encode.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>

namespace herdless::cache {
namespace {

// A page with a short lifetime is compressed often, and the highest levels cost a hundred times as much.
constexpr int brotli_quality = 5;
// As high as any origin's, while that takes only milliseconds.
constexpr size_t largest_at_best_gzip_level = size_t{1} << 20U;
// A form takes memory, and its head is longer.
constexpr size_t least_saved_bytes = 48;
constexpr size_t least_saved_part = 50;
constexpr int largest_brotli_window_bits = 20;
constexpr size_t block_size = size_t{64} << 10U;

// `step` takes a block, and whether it is the last. Blocks keep the working memory the same for any body.
template <typename Step>
bool for_each_block(http::Bytes plain, const Step& step) {
  for (size_t offset = 0; offset < plain.size; offset += block_size) {
    std::string block = plain.part(offset, block_size).text();
    if (!step(block, offset + block_size >= plain.size)) return false;
  }
  return true;
}

bool write_brotli(http::Bytes plain, Body& out) {
  const std::unique_ptr<BrotliEncoderState, void (*)(BrotliEncoderState*)> owner(
      BrotliEncoderCreateInstance(nullptr, nullptr, nullptr), BrotliEncoderDestroyInstance);
  BrotliEncoderState* state = owner.get();
  if (state == nullptr) return false;
  const int window_bits = std::clamp(static_cast<int>(std::bit_width(plain.size)), BROTLI_MIN_WINDOW_BITS,
                                     largest_brotli_window_bits);
  BrotliEncoderSetParameter(state, BROTLI_PARAM_QUALITY, brotli_quality);
  BrotliEncoderSetParameter(state, BROTLI_PARAM_LGWIN, static_cast<uint32_t>(window_bits));
  return for_each_block(plain, [&](const std::string& block, bool last) {
    const auto* next = reinterpret_cast<const uint8_t*>(block.data());
    size_t left = block.size();
    while (left > 0 || BrotliEncoderHasMoreOutput(state) != 0 ||
           (last && BrotliEncoderIsFinished(state) == 0)) {
      size_t size = 0;
      if (BrotliEncoderCompressStream(state, last ? BROTLI_OPERATION_FINISH : BROTLI_OPERATION_PROCESS, &left,
                                      &next, &size, nullptr, nullptr) == 0)
        return false;
      const auto* made = reinterpret_cast<const char*>(BrotliEncoderTakeOutput(state, &size));
      if (!out.append({made, size})) return false;
    }
    return true;
  });
}

bool write_gzip(http::Bytes plain, Body& out) {
  constexpr int gzip_wrapper = 16;
  const int gzip_level =
      plain.size <= largest_at_best_gzip_level ? Z_BEST_COMPRESSION : Z_DEFAULT_COMPRESSION;
  z_stream stream{};
  if (deflateInit2(&stream, gzip_level, Z_DEFLATED, MAX_WBITS + gzip_wrapper, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    return false;
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
  return for_each_block(plain, [&](std::string& block, bool last) {
    stream.next_in = reinterpret_cast<Bytef*>(block.data());
    stream.avail_in = static_cast<uInt>(block.size());
    std::array<char, block_size> made;
    do {
      stream.next_out = reinterpret_cast<Bytef*>(made.data());
      stream.avail_out = made.size();
      deflate(&stream, last ? Z_FINISH : Z_NO_FLUSH);
      if (!out.append({made.data(), made.size() - stream.avail_out})) return false;
    } while (stream.avail_out == 0);
    return true;
  });
}

}  // namespace

BodyPtr encode(Memory& memory, http::Bytes plain, std::string_view coding) {
  const size_t least_saved = std::max(least_saved_bytes, plain.size / least_saved_part);
  const Body::Growing out = Body::with_capacity(memory, plain.size - least_saved);
  const bool fits = coding == "br" ? write_brotli(plain, *out) : write_gzip(plain, *out);
  return fits ? out->fitted() : nullptr;
}

}  // namespace herdless::cache
