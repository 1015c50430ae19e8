// The part of Volume that makes room, by emptying a whole segment.

#include "tier/disk/writer/volume.hpp"

namespace herdless::disk {
namespace {

// Each segment takes a file descriptor.
constexpr size_t usual_most_segments = 1024;
constexpr int8_t least_hit_score = -40;
// This bounds the search for a segment that is worth emptying.
constexpr size_t most_copies_seen = 200'000;

}  // namespace

size_t Volume::segment_size() const {
  const size_t usual = std::clamp(limit_ / 64, size_t{16} << 10U, size_t{64} << 20U);
  return std::max(usual, limit_ / usual_most_segments);
}

// Gives the room for segments. The rest is for the catalog, its log, and the copies that are moved out of a
// segment before it is deleted.
size_t Volume::budget() const {
  return limit_ - std::min(limit_, catalog_.bytes() + limit_ / 64 + segment_size());
}

void Volume::remove_retired() {
  for (const auto& [file, outline] : shared_.queue.take_retired()) {
    for (uint64_t slice = 0; slice < outline.count(); ++slice) {
      const std::string key = outline.key_of(file, slice);
      // A slice that stayed in memory would be written again when it is evicted.
      cache::Store::PageLock(shared_.store, key).edit().replace_entries([](const auto&) { return nullptr; });
      for (const Position position : shared_.index.positions_of(hash_of(key))) remove(position);
    }
  }
}

void Volume::make_room(size_t bytes) {
  const auto is_crowded = [&] { return total_.live > total_.size / 4 * 3; };
  const auto emptiest = [&] {
    return *std::ranges::min_element(usage_, {}, [&](const auto& each) {
      const bool is_being_written = last_ && each.first + 1 == next_number_;
      return is_being_written ? 2
                              : static_cast<double>(each.second.live) /
                                    static_cast<double>(std::max(each.second.size, segment_size()));
    });
  };
  if (total_.size + bytes + segment_size() > budget()) {
    remove_retired();
    if (is_crowded()) shared_.is_full = true;
  }
  // Each start leaves a short segment, so there may be too many.
  if (usage_.size() > 2 * usual_most_segments) clean(emptiest().first);

  while (!usage_.empty() && total_.size + bytes > budget()) {
    const auto [number, usage] = emptiest();
    // While many bytes are dead, no live copy has to be evicted.
    const bool frees_enough = usage.live + block_bytes <= usage.size / 4 * (is_crowded() ? 1 : 3);
    (frees_enough && usage.live <= segment_size()) ? clean(number) : evict();
  }
}

// Segments take turns. Copies that save more render time for each byte than the average are spared, and each
// time that makes them worth less. A segment that has mostly such copies is skipped.
void Volume::evict() {
  const double average =
      static_cast<double>(cost_of_all_) / static_cast<double>(std::max<uint64_t>(total_.live, 1));
  const auto worth = [](const CopyInfo& info) { return info.cost_score + info.hit_score; };
  for (size_t turns = 1, copies_seen = 0;; ++turns) {
    const auto next = std::ranges::min_element(usage_, {}, [](const auto& each) { return each.second.turn; });
    const uint32_t number = next->first;
    std::vector<CopyInfo> spared;
    catalog_.for_each(position_of(number, 0), position_of(number + 1, 0), [&](const Row& row) {
      const std::optional<CopyInfo> info = shared_.index.find(row.info.id());
      if (info && worth(*info) > average + 0.75) spared.push_back(*info);
      ++copies_seen;
    });
    std::ranges::stable_sort(spared, std::greater(), worth);

    std::vector<Position> kept;
    uint64_t bytes = 0;
    for (const CopyInfo& info : spared) {
      shared_.index.change(info.id(), [](CopyInfo& own) {
        own.hit_score = std::max(least_hit_score, static_cast<int8_t>(own.hit_score - 1));
      });
      bytes += info.size;
      if (bytes <= std::min(next->second.size / 4 * 3, segment_size())) kept.push_back(info.position);
    }
    if (kept.size() == spared.size() || turns >= usage_.size() || copies_seen >= most_copies_seen) {
      std::ranges::sort(kept);
      return clean(number, &kept);
    }
    next->second.turn = ++last_turn_;
  }
}

void Volume::clean(uint32_t number, const std::vector<Position>* kept) {
  if (number + 1 == next_number_) last_.reset();
  const int64_t now = shared_.timeline.own_now();
  catalog_.for_each(position_of(number, 0), position_of(number + 1, 0), [&](const Row& row) {
    const std::optional<CopyInfo> info = shared_.index.find(row.info.id());
    const bool is_live = info && !info->is_discarded && row.worthless_from > now;
    const bool is_kept = kept == nullptr || std::ranges::binary_search(*kept, row.info.position);
    if (is_live && is_kept && move(row)) return;
    shared_.counts.evictions += is_live ? 1 : 0;
    remove(row);
  });
  delete_segment(number);
}

bool Volume::move(const Row& row) {
  // The pending purges would not apply at the new position, so they are applied now.
  const cache::PurgeEffect effect = effect_on(row);
  std::string frame;
  if (effect.strength == cache::Overtaken::hard || !read(row.info, frame)) return false;
  update(row, append(frame), effect);
  return true;
}

}  // namespace herdless::disk
