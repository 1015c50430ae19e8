#include "cache/flight/live_gzip.hpp"

#include "cache/compress/deflater.hpp"

namespace herdless::cache {

LiveGzip::LiveGzip() = default;
LiveGzip::~LiveGzip() = default;

bool LiveGzip::begin(Memory& memory, std::string_view client) {
  // This is the highest of zlib's quick levels. A page comes out about a sixth larger than in its stored
  // form.
  constexpr int level = 3;
  const std::lock_guard lock(mutex_);
  if (has_begun_) return true;
  // A purpose of its own has its own overdraft, so one body is compressed even while downloads fill the
  // share.
  room_ = Reservation(memory.transit(), client, Purpose::compression);
  if (!room_.try_resize(Deflater::footprint, Need::whole)) return false;
  memory_ = &memory;
  deflater_ = std::make_unique<Deflater>(Deflater::Wrapper::gzip, level);
  charge_.emplace(memory, Deflater::footprint);
  return has_begun_ = true;
}

LiveGzip::Block LiveGzip::block_at(uint64_t plain_start,
                                   const std::function<std::optional<Plain>()>& read_plain) {
  const std::lock_guard lock(mutex_);
  if (const auto made = blocks_.find(plain_start); made != blocks_.end()) return made->second;
  std::optional<Plain> plain = read_plain();
  if (!plain) return {};
  // After a failure there is no deflater, since nothing could follow the gap.
  std::unique_ptr<Deflater> deflater = std::move(deflater_);
  std::string packed;
  // Each block is flushed, so that a browser can show what the origin has sent so far.
  if (!deflater || !deflater->write(plain->text, plain->last ? Z_FINISH : Z_SYNC_FLUSH,
                                    [&](std::string_view more) { return packed += more, true; }))
    throw std::bad_alloc();
  const Block& block = blocks_[plain_start] = {
      plain_start + plain->text.size(), Body::copy_of(*memory_, packed, Body::Place::heap), plain->last};
  plain->last ? charge_.reset() : void(deflater_ = std::move(deflater));
  // The flight's own reservation bounds how far the blocks run ahead.
  room_.resize(room_.bytes() + packed.size() - (plain->last ? Deflater::footprint : 0));
  return block;
}

void LiveGzip::release_before(uint64_t position) {
  const std::lock_guard lock(mutex_);
  while (!blocks_.empty() && blocks_.begin()->second.plain_end <= position && !blocks_.begin()->second.last) {
    room_.resize(room_.bytes() - blocks_.begin()->second.body->size());
    blocks_.erase(blocks_.begin());
  }
}

}  // namespace herdless::cache
