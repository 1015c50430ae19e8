#include "tier/disk/writer/volume.hpp"

#include <cmath>

#include "observe/log.hpp"

namespace herdless::disk {
namespace {

constexpr size_t largest_frame = size_t{1} << 30U;
// Differences below this come from the network, and say nothing about the render.
constexpr Duration least_render_time = 10ms;

Row row_of(std::string_view key, const cache::Entry& entry, size_t frame_size, const Timeline& timeline) {
  const cache::Answer answer = entry.answer();
  const policy::Freshness& times = entry.freshness;
  const CopyId id = CopyId::of(key, answer);
  const double cost = to_seconds(std::max(times.delta, least_render_time)) / static_cast<double>(frame_size);
  const http::ResponseHead head = http::ResponseHead::from_wire(answer.head);
  return {{.page = id.page,
           .variant = id.variant,
           .size = static_cast<uint32_t>(frame_size),
           .vary = CopyInfo::vary_of(answer.vary),
           .cost_score = static_cast<int8_t>(std::lround(2 * std::log2(cost))),
           .is_verified = true},
          timeline.own_time_of(times.fetch_began()),
          timeline.own_time_of(times.worthless_from()),
          std::string(key),
          std::string(answer.tags),
          std::string(head.fields.value("Content-Type"))};
}

}  // namespace

Volume::Volume(SharedState& shared, const Folder& folder, Clocks clocks)
    : shared_(shared),
      folder_(folder),
      clocks_(std::move(clocks)),
      catalog_(shared.plan.index_file, shared.timeline, clocks_) {
  for (const uint32_t number : folder.segments()) {
    auto segment = std::make_shared<Segment>(folder.open_segment(number, false));
    note_size(number, *segment);
    shared_.segments.add(number, std::move(segment));
    next_number_ = number + 1;
  }
  for (const DiskPurge& purge : catalog_.purges_at_start())
    next_number_ = std::max(next_number_, segment_of(purge.before) + 1);
}

Position Volume::end() const {
  return last_ ? position_of(next_number_ - 1, last_->size()) : position_of(next_number_, 0);
}

bool Volume::load_index() {
  const int64_t today = shared_.timeline.own_time_of(now());
  SegmentPtr segment;
  const bool is_done =
      catalog_.load_rows([&, number = uint32_t{0}](const CopyInfo& info, int64_t worthless_from) mutable {
        if (std::exchange(number, segment_of(info.position)) != number)
          segment = shared_.segments.find(number);
        const bool is_cut_off = !segment || offset_of(info.position) + uint64_t{info.size} > segment->size();
        cut_off_ += is_cut_off && segment ? 1 : 0;
        if (is_cut_off || worthless_from < today) return lost_.push_back(info.position);
        load_->add(info);
        count(info, true);
      });
  if (!is_done) return false;
  shared_.index.take(std::move(*load_));
  load_.reset();
  if (cut_off_ > 0) {
    ++shared_.counts.failures;
    observe::log_error(
        concat(shared_.plan.name, " has lost ", cut_off_, " entries, in files that were cut short"));
  }
  return true;
}

bool Volume::finish_loading() {
  if (!catalog_.check_tags()) return false;
  catalog_.touch();
  commit();
  fit();
  for (const Position position : lost_) {
    if (const std::optional<Row> row = catalog_.find(position)) catalog_.remove(*row);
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
  std::string frame = encode_frame(key, entry, forms, shared_.timeline);
  if (frame.size() > largest) return false;
  Row row = row_of(key, entry, frame.size(), shared_.timeline);
  row.info.has_forms = forms != nullptr;
  const std::optional<CopyInfo> earlier = shared_.index.find(row.info.id());
  row.info.hit_score =
      std::max<int8_t>(earlier ? earlier->hit_score : int8_t{0}, unwritten.was_reused ? 2 : 0);
  make_room(frame.size());
  row.info.position = append(frame);
  catalog_.add(row);
  count(row.info, true);
  remove(shared_.index.put(row.info, own, shared_.store.settings().max_variants));
  limit_log();
  return true;
}

Position Volume::append(std::string& frame) {
  Segment& segment = segment_for(frame.size());
  const Position position = end();
  seal_frame(frame, position);
  try {
    segment.append(frame);
  } catch (const std::system_error&) {
    note_size(next_number_ - 1, *std::exchange(last_, nullptr));
    throw;
  }
  note_size(next_number_ - 1, segment);
  shared_.counts.written_bytes += frame.size();
  return position;
}

Segment& Volume::segment_for(size_t bytes) {
  if (last_ && last_->has_room_for(bytes)) return *last_;
  last_.reset();
  const uint32_t number = next_number_++;
  last_ = std::make_shared<Segment>(folder_.open_segment(number, true), std::max(bytes, segment_size()));
  shared_.segments.add(number, last_);
  return *last_;
}

std::optional<Frame> Volume::read(const CopyInfo& info, std::string& bytes) const {
  const SegmentPtr segment = shared_.segments.find(segment_of(info.position));
  bytes.resize(info.size);
  if (!segment || !segment->read(offset_of(info.position), bytes)) return std::nullopt;
  return Frame::read_whole(bytes, info.position, shared_.timeline);
}

void Volume::remove(Position position) {
  if (const std::optional<Row> row = position != no_position ? catalog_.find(position) : std::nullopt)
    remove(*row);
}

void Volume::remove(const Row& row) {
  shared_.index.erase(row.info.id(), row.info.position);
  catalog_.remove(row);
  count(row.info, false);
  limit_log();
}

cache::PurgeEffect Volume::effect_on(const Row& row, int64_t* purge_id) const {
  const std::string head = concat("HTTP/1.1 200 OK\r\nContent-Type: ", row.type, "\r\n");
  return shared_.pending_purges.effect_on(row.info.position, {row.key, row.tags, head},
                                          shared_.timeline.time_of(row.fetch_began), purge_id);
}

void Volume::apply(const cache::PurgeEffect& effect, const Row& row) {
  if (effect.strength == cache::Overtaken::hard) return remove(row);
  if (row.info.softened_at != 0) return;
  Row softened = row;
  softened.info.softened_at = shared_.timeline.own_second_of(effect.at);
  shared_.index.change(row.info.id(), [&](CopyInfo& info) { info.softened_at = softened.info.softened_at; });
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
  limit_ = std::min(shared_.max_size(), (total_.size + catalog_.bytes() + folder_.free_bytes()) / 10 * 9);
  if (total_.live < budget() / 3 * 2) shared_.is_full = false;
  if (limit_ < shared_.max_size() && shared_.is_full && !std::exchange(has_warned_of_space_, true)) {
    observe::log_error(
        concat(shared_.plan.name, " is nearly full, so it keeps only ", limit_ >> 20U, " MiB"));
  }
}

void Volume::count(const CopyInfo& info, bool is_added) {
  const int64_t bytes = is_added ? int64_t{info.size} : -int64_t{info.size};
  usage_[segment_of(info.position)].live += static_cast<uint64_t>(bytes);
  total_.live += static_cast<uint64_t>(bytes);
  cost_of_all_ += bytes * info.cost_score;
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
  shared_.segments.remove(number);
  shared_.segments.close_unused();
  publish_size();
}

void Volume::publish_size() {
  shared_.counts.bytes = total_.size + catalog_.bytes();
}

}  // namespace herdless::disk
