#include "cache/compress/compressor.hpp"

#include <brotli/encode.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "cache/compress/deflater.hpp"
#include "cache/object/layout.hpp"

namespace herdless::cache {
namespace {

// A page with a short lifetime is compressed often, and the highest levels cost a hundred times as much.
constexpr int brotli_quality = 5;
// Up to this size the best level takes only milliseconds, and no origin compresses better.
constexpr size_t largest_at_best_gzip_level = size_t{1} << 20U;
// A form takes memory, and its head is longer.
constexpr size_t least_saved_bytes = 48;
constexpr size_t least_saved_part = 50;
constexpr int largest_brotli_window_bits = 20;
constexpr int modest_brotli_window_bits = 16;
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
  int window_bits = std::clamp(static_cast<int>(std::bit_width(plain.size)), BROTLI_MIN_WINDOW_BITS,
                               largest_brotli_window_bits);
  // The encoder takes about four times its window, which is made smaller until the budget has room.
  Reservation room(out.memory().transit(), "herdless", Purpose::assembly);
  while (window_bits > modest_brotli_window_bits &&
         !room.try_resize(size_t{4} << static_cast<unsigned>(window_bits)))
    --window_bits;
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

int gzip_level_for(size_t plain_size) {
  return plain_size <= largest_at_best_gzip_level ? Z_BEST_COMPRESSION : Z_DEFAULT_COMPRESSION;
}

// Each thread has one deflater at most, so it need not wait for room.
Reservation room_for_deflater(Memory& memory) {
  Reservation room(memory.transit(), "herdless", Purpose::assembly);
  std::ignore = room.try_resize(Deflater::footprint);
  return room;
}

bool deflate_into(Body& out, Deflater& deflater, std::string& block, int flush) {
  return deflater.write(block, flush, [&](std::string_view made) { return out.append(made); });
}

bool write_gzip(http::Bytes plain, Body& out) {
  const Reservation room = room_for_deflater(out.memory());
  Deflater deflater(Deflater::Wrapper::gzip, gzip_level_for(plain.size));
  return for_each_block(plain, [&](std::string& block, bool last) {
    return deflate_into(out, deflater, block, last ? Z_FINISH : Z_NO_FLUSH);
  });
}

// Whether samples of the body look compressed or encrypted. Finding out by compressing it costs 100 times
// more.
bool looks_random(http::Bytes plain) {
  constexpr size_t samples = 4;
  constexpr size_t sample_size = 256;
  // This is twice what random bytes give on average. Text gives thirty times that.
  constexpr size_t most_chi_squared = 512;
  if (plain.size < 4 * samples * sample_size) return false;
  // Most bodies are text, which a short run without a high bit gives away.
  const auto is_ascii = [](char byte) { return static_cast<uint8_t>(byte) < 0x80; };
  if (!plain.in_file() && std::all_of(plain.data, plain.data + 64, is_ascii) &&
      std::all_of(plain.data + plain.size - 64, plain.data + plain.size, is_ascii))
    return false;
  std::array<uint32_t, 256> counts{};
  for (size_t i = 0; i < samples; ++i) {
    for (const char byte : plain.part(plain.size / samples * i, sample_size).text())
      ++counts[static_cast<uint8_t>(byte)];
  }
  constexpr size_t expected = samples * sample_size / counts.size();
  return std::inner_product(counts.begin(), counts.end(), counts.begin(), size_t{0}) / expected <
         most_chi_squared + samples * sample_size;
}

// Null means that the coding saves too little. `plain` has least_compressed_size bytes or more.
BodyPtr encode(Memory& memory, http::Bytes plain, std::string_view coding) {
  const size_t least_saved = std::max(least_saved_bytes, plain.size / least_saved_part);
  const Body::Growing out = Body::with_capacity(memory, plain.size - least_saved);
  const bool fits = coding == "br" ? write_brotli(plain, *out) : write_gzip(plain, *out);
  return fits ? out->fitted() : nullptr;
}

// The layout gets no deflated runs if the system is out of memory.
void deflate_runs(Memory& memory, const Layout& layout) {
  constexpr size_t most_added_to_a_run = 32;
  const size_t count = layout.includes().size() + 1;
  const Body::Growing out = Body::with_capacity(
      memory, compressBound(layout.size()) + count * most_added_to_a_run, Body::Place::heap);
  const Reservation room = room_for_deflater(memory);
  Deflater deflater(Deflater::Wrapper::none, gzip_level_for(layout.size()));
  Layout::Deflated made;
  for (size_t index = 0; index < count; ++index) {
    const http::Bytes run = layout.run(index);
    uLong checksum = 0;
    const bool fits = for_each_block(run, [&](std::string& block, bool last) {
      checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(block.data()), block.size());
      // A full flush ends on a whole byte, and nothing after it refers back.
      return deflate_into(*out, deflater, block, last ? Z_FULL_FLUSH : Z_NO_FLUSH);
    });
    if (!fits) return;
    made.runs.push_back({out->size(), static_cast<uint32_t>(checksum),
                         static_cast<uint32_t>(crc32_combine_gen(static_cast<z_off_t>(run.size)))});
  }
  made.blocks = Body::copy_of(memory, {out->bytes().data, out->size()}, Body::Place::heap);
  layout.set_deflated(std::move(made));
}

}  // namespace

void Compressor::ask_for_forms(const Entry& entry) {
  if (!entry.lacks_forms() || is_full(entry.body().size) || !entry.claim_forms()) return;
  // Looking costs less than waking a thread does.
  if (!looks_random(entry.body())) return enqueue(entry, &Compressor::make_forms);
  entry.set_forms({});
  ++compressed_;
}

void Compressor::ask_for_deflated(const Entry& entry) {
  constexpr size_t largest_at_once = size_t{64} << 10U;
  const Layout& layout = *entry.layout();
  const bool is_small = layout.size() <= largest_at_once;
  if ((!is_small && is_full(entry.body().size)) || !layout.claim_deflating()) return;
  is_small ? make_deflated(entry) : enqueue(entry, &Compressor::make_deflated);
}

void Compressor::enqueue(const Entry& entry, void (Compressor::*job)(const Entry&)) {
  Lane& lane = lanes_[lane_for(entry.body().size)];
  lane.queued_bytes += entry.footprint();
  lane.thread.add([this, &lane, job, queued = EntryPtr(&entry)] {
    const bool has_left_the_store = queued->use_count() == 1;
    try {
      if (!has_left_the_store) (this->*job)(*queued);
    } catch (const std::exception&) {
      // The system is out of memory, and the entry goes on being served as it is.
    }
    lane.queued_bytes -= queued->footprint();
  });
}

void Compressor::make_forms(const Entry& entry) {
  Entry::EncodedBodies bodies;
  for (size_t i = 0; i < bodies.size(); ++i) {
    bodies[i] = encode(store_.memory(), entry.body(), http::codings[i]);
    if (!store_.evict()) bodies[i].reset();
  }
  entry.set_forms(bodies);
  store_.evict();
  ++compressed_;
}

void Compressor::make_deflated(const Entry& entry) {
  deflate_runs(entry.memory(), *entry.layout());
  store_.note_growth();
}

}  // namespace herdless::cache
