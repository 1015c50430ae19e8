#include "tier/disk/writer/volume.hpp"

#include <cmath>

#include "observe/log.hpp"

namespace herdless::disk {
namespace {

constexpr size_t largest_frame = size_t{1} << 30U;
// Differences below this are the network's, and not the render's.
constexpr Duration least_render_time = 10ms;

Row row_of(std::string_view key, const cache::Entry& entry, size_t frame_size, const Timeline& timeline) {
  const cache::Answer answer = entry.answer();
  const policy::Freshness& times = entry.freshness;
  const Name name = Name::of(key, answer);
  const double price = to_seconds(std::max(times.delta, least_render_time)) / static_cast<double>(frame_size);
  const http::ResponseHead head = http::ResponseHead::from_wire(answer.head);
  return {{.page = name.page,
           .variant = name.variant,
           .size = static_cast<uint32_t>(frame_size),
           .vary = Spot::vary_of(answer.vary),
           .price = static_cast<int8_t>(std::lround(2 * std::log2(price))),
           .is_checked = true},
          timeline.own_time_of(times.fetch_began()),
          timeline.own_time_of(times.worthless_from()),
          std::string(key),
          std::string(answer.tags),
          std::string(head.fields.value("Content-Type"))};
}

}  // namespace

Volume::Volume(Shelf& shelf, const Folder& folder, Clocks clocks)
    : shelf_(shelf),
      folder_(folder),
      clocks_(std::move(clocks)),
      catalog_(shelf.settings.index_file(), shelf.timeline, clocks_) {
  for (const uint32_t number : folder.segments()) {
    auto segment = std::make_shared<Segment>(folder.open_segment(number, false));
    note_size(number, *segment);
    shelf_.segments.add(number, std::move(segment));
    next_number_ = number + 1;
  }
  for (const PlacedPurge& purge : catalog_.purges_at_start())
    next_number_ = std::max(next_number_, segment_of(purge.before) + 1);
}

Place Volume::end() const {
  return last_ ? place_of(next_number_ - 1, last_->size()) : place_of(next_number_, 0);
}

bool Volume::load_spots() {
  const int64_t today = shelf_.timeline.own_time_of(now());
  SegmentPtr segment;
  const bool is_done =
      catalog_.load_rows([&, number = uint32_t{0}](const Spot& spot, int64_t worthless_from) mutable {
        if (std::exchange(number, segment_of(spot.place)) != number) segment = shelf_.segments.find(number);
        const bool is_cut_off = !segment || offset_of(spot.place) + uint64_t{spot.size} > segment->size();
        cut_off_ += is_cut_off && segment ? 1 : 0;
        if (is_cut_off || worthless_from < today) return lost_.push_back(spot.place);
        load_->add(spot);
        count(spot, true);
      });
  if (!is_done) return false;
  shelf_.directory.take(std::move(*load_));
  load_.reset();
  if (cut_off_ > 0) {
    ++shelf_.counts.failures;
    observe::log_error(
        concat(shelf_.settings.name(), " has lost ", cut_off_, " entries, in files that were cut short"));
  }
  return true;
}

bool Volume::finish_loading() {
  if (!catalog_.check_tags()) return false;
  catalog_.touch();
  commit();
  fit();
  for (const Place place : lost_) {
    if (const std::optional<Row> row = catalog_.find(place)) catalog_.remove(*row);
    limit_log();
  }
  for (const auto& [number, usage] : std::map(usage_)) {
    if (usage.live == 0) delete_segment(number);
  }
  make_room(0);
  commit();
  return true;
}

bool Volume::write(const Unwritten& unwritten, const policy::Freshness& times) {
  const std::string_view key = unwritten.key;
  const cache::Entry& own = *unwritten.entry;
  const cache::EntryPtr current = times == own.freshness ? &own : own.renewed(own.answer(), times);
  const cache::Entry& entry = *current;
  const cache::Entry::Forms* forms = entry.forms();
  const size_t largest = std::min(largest_frame, budget() / 4 * 3);
  if (entry.body().size > largest) return false;
  std::string frame = encode_frame(key, entry, forms, shelf_.timeline);
  if (frame.size() > largest) return false;
  Row row = row_of(key, entry, frame.size(), shelf_.timeline);
  row.spot.has_forms = forms != nullptr;
  const std::optional<Spot> earlier = shelf_.directory.find(row.spot.name());
  row.spot.heat = std::max<int8_t>(earlier ? earlier->heat : int8_t{0}, unwritten.was_reused ? 2 : 0);
  make_room(frame.size());
  row.spot.place = append(frame);
  catalog_.add(row);
  count(row.spot, true);
  remove(shelf_.directory.put(row.spot, own, shelf_.store.settings().max_variants));
  limit_log();
  return true;
}

Place Volume::append(std::string& frame) {
  Segment& segment = segment_for(frame.size());
  const Place place = end();
  seal_frame(frame, place);
  try {
    segment.append(frame);
  } catch (const std::system_error&) {
    note_size(next_number_ - 1, *std::exchange(last_, nullptr));
    throw;
  }
  note_size(next_number_ - 1, segment);
  shelf_.counts.written_bytes += frame.size();
  return place;
}

Segment& Volume::segment_for(size_t bytes) {
  if (last_ && last_->has_room_for(bytes)) return *last_;
  last_.reset();
  const uint32_t number = next_number_++;
  last_ = std::make_shared<Segment>(folder_.open_segment(number, true), std::max(bytes, segment_size()));
  shelf_.segments.add(number, last_);
  return *last_;
}

std::optional<Frame> Volume::read(const Spot& spot, std::string& bytes) const {
  const SegmentPtr segment = shelf_.segments.find(segment_of(spot.place));
  bytes.resize(spot.size);
  if (!segment || !segment->read(offset_of(spot.place), bytes)) return std::nullopt;
  return Frame::read_whole(bytes, spot.place, shelf_.timeline);
}

void Volume::remove(Place place) {
  if (const std::optional<Row> row = place != nowhere ? catalog_.find(place) : std::nullopt) remove(*row);
}

void Volume::remove(const Row& row) {
  shelf_.directory.erase(row.spot.name(), row.spot.place);
  catalog_.remove(row);
  count(row.spot, false);
  limit_log();
}

Lingering::Effect Volume::effect_on(const Row& row) const {
  const std::string head = concat("HTTP/1.1 200 OK\r\nContent-Type: ", row.type, "\r\n");
  return shelf_.lingering.effect_on(row.spot.place, {row.key, row.tags, head},
                                    shelf_.timeline.time_of(row.fetch_began));
}

void Volume::apply(const Lingering::Effect& effect, const Row& row) {
  if (effect.removes) return remove(row);
  if (effect.id == 0 || row.spot.softened_at != 0) return;
  Row softened = row;
  softened.spot.softened_at = shelf_.timeline.own_second_of(effect.softened_at);
  shelf_.directory.change(row.spot.name(), [&](Spot& spot) { spot.softened_at = softened.spot.softened_at; });
  catalog_.remove(row);
  catalog_.add(softened);
  limit_log();
}

void Volume::commit() {
  catalog_.commit();
  publish_size();
}

// The write-ahead log takes room too.
void Volume::limit_log() {
  if (catalog_.changed_bytes() > limit_ / 64) commit();
}

void Volume::fit() {
  limit_ = std::min(shelf_.max_size(), (total_.size + catalog_.bytes() + folder_.free_bytes()) / 10 * 9);
  if (total_.live < budget() / 3 * 2) shelf_.is_full = false;
  if (limit_ < shelf_.max_size() && shelf_.is_full && !std::exchange(has_said_short_, true)) {
    observe::log_error(
        concat(shelf_.settings.name(), " is nearly full, so it keeps only ", limit_ >> 20U, " MiB"));
  }
}

void Volume::count(const Spot& spot, bool is_added) {
  const int64_t bytes = is_added ? int64_t{spot.size} : -int64_t{spot.size};
  usage_[segment_of(spot.place)].live += static_cast<uint64_t>(bytes);
  total_.live += static_cast<uint64_t>(bytes);
  price_of_all_ += bytes * spot.price;
}

void Volume::note_size(uint32_t number, const Segment& segment) {
  const uint64_t size = (segment.size() + block_bytes - 1) / block_bytes * block_bytes;
  Usage& usage = usage_[number];
  if (usage.turn == 0) usage.turn = ++last_turn_;
  total_.size += size - std::exchange(usage.size, size);
  publish_size();
}

void Volume::delete_segment(uint32_t number) {
  folder_.delete_segment(number);
  total_.size -= usage_.extract(number).mapped().size;
  shelf_.segments.remove(number);
  shelf_.segments.close_unused();
  publish_size();
}

void Volume::publish_size() {
  shelf_.counts.bytes = total_.size + catalog_.bytes();
}

}  // namespace herdless::disk
