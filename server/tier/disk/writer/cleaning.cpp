// The part of Volume that makes room, by emptying a whole segment.

#include "tier/disk/writer/volume.hpp"

namespace herdless::disk {
namespace {

constexpr size_t rows_per_batch = 1000;
constexpr size_t most_retired_files = 10'000;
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

// The room for segments. The rest is for the catalog, its log, and the copies that are moved out of a segment
// before it is deleted.
size_t Volume::budget() const {
  return limit_ - std::min(limit_, catalog_.bytes() + limit_ / 64 + segment_size());
}

void Volume::retire(const RetiredFile& file) {
  if (retired_.size() < most_retired_files) retired_.push_back(file);
}

void Volume::remove_retired() {
  for (const auto& [file, outline] : std::exchange(retired_, {})) {
    for (uint64_t slice = 0; slice < outline.count(); ++slice) {
      const std::string key = outline.key_of(file, slice);
      // A slice that stayed in memory would be written again when it is evicted.
      cache::Store::PageLock(shared_.store, key).edit().replace_entries([](const cache::EntryPtr&) {
        return nullptr;
      });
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
    auto& [number, usage] =
        *std::ranges::min_element(usage_, {}, [](const auto& each) { return each.second.turn; });
    std::vector<CopyInfo> spared = infos_in(number);
    copies_seen += spared.size();
    std::erase_if(spared, [&](const CopyInfo& info) { return worth(info) <= average + 0.75; });
    std::ranges::stable_sort(spared, std::greater(), worth);

    std::vector<Position> kept;
    uint64_t bytes = 0;
    for (const CopyInfo& info : spared) {
      shared_.index.change(info.id(), [](CopyInfo& own) {
        own.hit_score = std::max(least_hit_score, static_cast<int8_t>(own.hit_score - 1));
      });
      bytes += info.size;
      if (bytes <= std::min(usage.size / 4 * 3, segment_size())) kept.push_back(info.position);
    }
    if (kept.size() == spared.size() || turns >= usage_.size() || copies_seen >= most_copies_seen) {
      std::ranges::sort(kept);
      return clean(number, &kept);
    }
    usage.turn = ++last_turn_;
  }
}

std::vector<CopyInfo> Volume::infos_in(uint32_t number) {
  std::vector<CopyInfo> infos;
  std::vector<Row> rows;
  for (Position from = position_of(number, 0);
       !(rows = catalog_.rows(from, position_of(number + 1, 0), rows_per_batch)).empty();
       from = rows.back().info.position + 1) {
    for (const Row& row : rows) {
      if (const std::optional<CopyInfo> info = shared_.index.find(row.info.id())) infos.push_back(*info);
    }
  }
  return infos;
}

void Volume::clean(uint32_t number, const std::vector<Position>* kept) {
  if (number + 1 == next_number_) last_.reset();
  const int64_t today = shared_.timeline.own_time_of(now());
  for (std::vector<Row> rows;
       !(rows = catalog_.rows(position_of(number, 0), position_of(number + 1, 0), rows_per_batch)).empty();) {
    for (const Row& row : rows) {
      const std::optional<CopyInfo> info = shared_.index.find(row.info.id());
      const bool is_live = info && !info->is_discarded && row.worthless_from > today;
      if (is_live && (kept == nullptr || std::ranges::binary_search(*kept, row.info.position)) && move(row))
        continue;
      shared_.counts.evictions += is_live ? 1 : 0;
      remove(row);
    }
  }
  delete_segment(number);
}

bool Volume::move(const Row& row) {
  // The pending purges would not apply at the new position, so they are applied now.
  const cache::PurgeEffect effect = effect_on(row);
  std::string frame;
  if (effect.strength == cache::Overtaken::hard || !read(row.info, frame)) return false;
  Row moved = row;
  moved.info.position = append(frame);
  if (effect.strength == cache::Overtaken::softly && row.info.softened_at == 0)
    moved.info.softened_at = shared_.timeline.own_second_of(effect.at);
  // This is one step, since a worker may mark the copy as outdated at any moment.
  shared_.index.change(row.info.id(), [&](CopyInfo& info) {
    info.position = moved.info.position;
    info.softened_at = moved.info.softened_at;
    info.is_verified = true;
    moved.info.hit_score = info.hit_score;
  });
  catalog_.remove(row);
  count(row.info, false);
  catalog_.add(moved);
  count(moved.info, true);
  limit_log();
  return true;
}

}  // namespace herdless::disk
