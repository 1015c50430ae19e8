// The part of Volume that makes room, by emptying a whole segment.

#include "tier/disk/writer/volume.hpp"

namespace herdless::disk {
namespace {

constexpr size_t rows_per_batch = 1000;
// Each takes a descriptor.
constexpr size_t usual_most_segments = 1024;
constexpr int8_t least_heat = -40;
// In the search for a segment that is worth emptying.
constexpr size_t most_spots_seen = 200'000;

}  // namespace

size_t Volume::segment_size() const {
  const size_t usual = std::clamp(limit_ / 64, size_t{16} << 10U, size_t{64} << 20U);
  return std::max(usual, limit_ / usual_most_segments);
}

// For the segments. The rest is for the index, its log, and what is moved out of a segment before that goes.
size_t Volume::budget() const {
  return limit_ - std::min(limit_, catalog_.bytes() + limit_ / 64 + segment_size());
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
  if (total_.size + bytes + segment_size() > budget() && is_crowded()) shelf_.is_full = true;
  // Each start leaves a short one.
  if (usage_.size() > 2 * usual_most_segments) clean(emptiest().first);

  while (!usage_.empty() && total_.size + bytes > budget()) {
    const auto [number, usage] = emptiest();
    // While much is dead, nothing live has to go.
    const bool frees_enough = usage.live + block_bytes <= usage.size / 4 * (is_crowded() ? 1 : 3);
    frees_enough&& usage.live <= segment_size() ? clean(number) : evict();
  }
}

// Segments take turns. Copies that save more render time for each byte than the average are spared, and each
// time that makes them worth less. A segment with little else stays where it is.
void Volume::evict() {
  const double average =
      static_cast<double>(price_of_all_) / static_cast<double>(std::max<uint64_t>(total_.live, 1));
  const auto worth = [](const Spot& spot) { return spot.price + spot.heat; };
  for (size_t turns = 1, spots_seen = 0;; ++turns) {
    auto& [number, usage] =
        *std::ranges::min_element(usage_, {}, [](const auto& each) { return each.second.turn; });
    std::vector<Spot> spared = spots_in(number);
    spots_seen += spared.size();
    std::erase_if(spared, [&](const Spot& spot) { return worth(spot) <= average + 0.75; });
    std::ranges::stable_sort(spared, std::greater(), worth);

    std::vector<Place> kept;
    uint64_t bytes = 0;
    for (const Spot& spot : spared) {
      shelf_.directory.change(
          spot.name(), [](Spot& own) { own.heat = std::max(least_heat, static_cast<int8_t>(own.heat - 1)); });
      bytes += spot.size;
      if (bytes <= std::min(usage.size / 4 * 3, segment_size())) kept.push_back(spot.place);
    }
    if (kept.size() == spared.size() || turns >= usage_.size() || spots_seen >= most_spots_seen) {
      std::ranges::sort(kept);
      return clean(number, &kept);
    }
    usage.turn = ++last_turn_;
  }
}

std::vector<Spot> Volume::spots_in(uint32_t number) {
  std::vector<Spot> spots;
  std::vector<Row> rows;
  for (Place from = place_of(number, 0);
       !(rows = catalog_.rows(from, place_of(number + 1, 0), rows_per_batch)).empty();
       from = rows.back().spot.place + 1) {
    for (const Row& row : rows) {
      if (const std::optional<Spot> spot = shelf_.directory.find(row.spot.name())) spots.push_back(*spot);
    }
  }
  return spots;
}

void Volume::clean(uint32_t number, const std::vector<Place>* kept) {
  if (number + 1 == next_number_) last_.reset();
  const int64_t today = shelf_.timeline.own_time_of(now());
  for (std::vector<Row> rows;
       !(rows = catalog_.rows(place_of(number, 0), place_of(number + 1, 0), rows_per_batch)).empty();) {
    for (const Row& row : rows) {
      const std::optional<Spot> spot = shelf_.directory.find(row.spot.name());
      const bool is_live = spot && !spot->is_doomed && row.worthless_from > today;
      if (is_live && (kept == nullptr || std::ranges::binary_search(*kept, row.spot.place)) && move(row))
        continue;
      shelf_.counts.evictions += is_live ? 1 : 0;
      remove(row);
    }
  }
  delete_segment(number);
}

bool Volume::move(const Row& row) {
  // Its new place is past the purges that it has yet to meet.
  const Lingering::Effect effect = effect_on(row);
  std::string frame;
  if (effect.removes || !read(row.spot, frame)) return false;
  Row moved = row;
  moved.spot.place = append(frame);
  if (effect.id != 0 && row.spot.softened_at == 0)
    moved.spot.softened_at = shelf_.timeline.own_second_of(effect.softened_at);
  // In one step, since a worker may outdate it at any moment.
  shelf_.directory.change(row.spot.name(), [&](Spot& spot) {
    spot.place = moved.spot.place;
    spot.softened_at = moved.spot.softened_at;
    spot.is_checked = true;
    moved.spot.heat = spot.heat;
  });
  catalog_.remove(row);
  count(row.spot, false);
  catalog_.add(moved);
  count(moved.spot, true);
  limit_log();
  return true;
}

}  // namespace herdless::disk
