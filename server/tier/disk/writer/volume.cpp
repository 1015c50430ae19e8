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

Volume::Volume(SharedState& shared, const Folder& folder)
    : shared_(shared), folder_(folder), catalog_(shared.plan.index_path(), shared.timeline) {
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
  const int64_t now = shared_.timeline.own_now();
  uint32_t number = 0;
  SegmentPtr segment;
  const bool is_done = catalog_.load_rows([&](const CopyInfo& info, int64_t worthless_from) {
    if (number != segment_of(info.position))
      segment = shared_.segments.find(number = segment_of(info.position));
    const bool is_cut_off = !segment || offset_of(info.position) + uint64_t{info.size} > segment->size();
    cut_off_ += is_cut_off && segment ? 1 : 0;
    if (is_cut_off || worthless_from < now) return lost_.push_back(info.position);
    shared_.index.load(info);
    count(info, true);
  });
  if (!is_done) return false;
  shared_.index.finish_loading();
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
  update_limit();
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
  const cache::Entry& own = *unwritten.entry;
  const cache::EntryPtr current = times == own.freshness ? &own : own.renewed(own.answer(), times);
  const cache::Entry::Forms* forms = current->forms();
  const size_t largest = std::min(largest_frame, budget() / 4 * 3);
  if (own.body().size > largest) return false;
  std::string frame = encode_frame(unwritten.key, *current, forms, shared_.timeline);
  if (frame.size() > largest) return false;
  Row row = row_of(unwritten.key, *current, frame.size(), shared_.timeline);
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
  if (!last_ || !last_->has_room_for(frame.size())) {
    last_.reset();
    const int descriptor = folder_.open_segment(next_number_++, true);
    last_ = std::make_shared<Segment>(descriptor, std::max(frame.size(), segment_size()));
    shared_.segments.add(next_number_ - 1, last_);
  }
  const Position position = end();
  seal_frame(frame, position);
  try {
    last_->append(frame);
  } catch (const std::system_error&) {
    note_size(next_number_ - 1, *std::exchange(last_, nullptr));
    throw;
  }
  note_size(next_number_ - 1, *last_);
  shared_.counts.written_bytes += frame.size();
  return position;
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

cache::PurgeEffect Volume::effect_on(const Row& row, uint64_t* number) const {
  const std::string head = concat("HTTP/1.1 200 OK\r\nContent-Type: ", row.type, "\r\n");
  return shared_.pending_purges.effect_on(row.info.position, {row.key, row.tags, head},
                                          shared_.timeline.time_of(row.fetch_began), number);
}

void Volume::apply(const cache::PurgeEffect& effect, const Row& row) {
  if (effect.strength == cache::Overtaken::hard) return remove(row);
  if (row.info.softened_at == 0) update(row, row.info.position, effect);
}

void Volume::update(const Row& row, Position position, const cache::PurgeEffect& effect) {
  Row updated = row;
  updated.info.position = position;
  if (effect.strength == cache::Overtaken::softly && row.info.softened_at == 0)
    updated.info.softened_at = shared_.timeline.own_second_of(effect.at);
  // This is one step, since a worker may mark the copy as outdated at any moment.
  shared_.index.change(row.info.id(), [&](CopyInfo& info) {
    info.is_verified |= std::exchange(info.position, position) != position;
    info.softened_at = updated.info.softened_at;
    updated.info.hit_score = info.hit_score;
  });
  catalog_.remove(row);
  count(row.info, false);
  catalog_.add(updated);
  count(updated.info, true);
  limit_log();
}

void Volume::commit() {
  catalog_.commit();
  shared_.bytes = total_.size + catalog_.bytes();
}

// The write-ahead log takes room too.
void Volume::limit_log() {
  if (catalog_.changed_bytes() > limit_ / 64) commit();
}

void Volume::update_limit() {
  limit_ = std::min(shared_.max_size(), (total_.size + catalog_.bytes() + folder_.free_bytes()) / 10 * 9);
  if (total_.live < budget() / 3 * 2) shared_.is_full = false;
  if (limit_ == shared_.max_size() || !shared_.is_full || std::exchange(has_warned_of_space_, true)) return;
  observe::log_error(concat(shared_.plan.name, " is nearly full, so it keeps only ", limit_ >> 20U, " MiB"));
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
  shared_.bytes = total_.size + catalog_.bytes();
}

void Volume::delete_segment(uint32_t number) {
  if (!folder_.delete_segment(number))
    throw std::system_error(errno, std::generic_category(), "cannot delete a segment");
  total_.size -= usage_.extract(number).mapped().size;
  shared_.segments.remove(number);
  shared_.segments.close_unused();
}

}  // namespace herdless::disk
