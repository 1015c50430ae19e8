#include "tier/disk/index/memory_index.hpp"

namespace herdless::disk {
namespace {

// Clang 14 cannot compile this library's subrange.
struct Run {
  std::vector<CopyInfo>::iterator first;
  std::vector<CopyInfo>::iterator past_last;

  auto begin() const { return first; }
  auto end() const { return past_last; }
  size_t size() const { return static_cast<size_t>(past_last - first); }
};

Run infos_of(std::vector<CopyInfo>& infos, uint64_t page) {
  const auto first = std::ranges::lower_bound(infos, page, {}, &CopyInfo::page);
  return {first, std::find_if(first, infos.end(), [&](const CopyInfo& each) { return each.page != page; })};
}

}  // namespace

bool MemoryIndex::has(uint64_t page) const {
  Part& part = parts_[part_of(page)];
  const std::lock_guard lock(part.mutex);
  return !std::ranges::all_of(infos_of(part.infos, page), [](const CopyInfo& info) {
    return info.is_outdated;
  }) || std::ranges::any_of(part.unwritten, [&](const Unwritten& each) { return each.id.page == page; });
}

MemoryIndex::Copies MemoryIndex::copies_of(uint64_t page) const {
  Part& part = parts_[part_of(page)];
  const std::lock_guard lock(part.mutex);
  Copies copies;
  for (const Unwritten& each : part.unwritten) {
    if (each.id.page == page) copies.unwritten.insert(copies.unwritten.begin(), each.entry);
  }
  for (const CopyInfo& info : infos_of(part.infos, page)) {
    if (!info.is_outdated) copies.infos.push_back(info);
  }
  return copies;
}

std::vector<Position> MemoryIndex::positions_of(uint64_t page) const {
  Part& part = parts_[part_of(page)];
  const std::lock_guard lock(part.mutex);
  std::vector<Position> positions;
  for (const CopyInfo& info : infos_of(part.infos, page)) positions.push_back(info.position);
  return positions;
}

std::optional<CopyInfo> MemoryIndex::find(CopyId id) const {
  Part& part = parts_[part_of(id.page)];
  const std::lock_guard lock(part.mutex);
  const auto info = info_in(part, id);
  return info != part.infos.end() ? std::optional(*info) : std::nullopt;
}

std::optional<Unwritten> MemoryIndex::find_unwritten(CopyId id) const {
  Part& part = parts_[part_of(id.page)];
  const std::lock_guard lock(part.mutex);
  const auto found = std::ranges::find(part.unwritten, id, &Unwritten::id);
  return found != part.unwritten.end() ? std::optional<Unwritten>(*found) : std::nullopt;
}

bool MemoryIndex::add_unwritten(Unwritten unwritten, cache::Reservation room) {
  Part& part = parts_[part_of(unwritten.id.page)];
  const std::lock_guard lock(part.mutex);
  if (std::ranges::count(part.unwritten, unwritten.id, &Unwritten::id) > 0) return false;
  part.unwritten.push_back({std::move(unwritten), std::move(room)});
  return true;
}

void MemoryIndex::drop_unwritten(CopyId id, const cache::Entry& entry) {
  Part& part = parts_[part_of(id.page)];
  const std::lock_guard lock(part.mutex);
  take_unwritten(part, id, &entry);
}

bool MemoryIndex::outdate(CopyId id, bool discard) {
  Part& part = parts_[part_of(id.page)];
  const std::lock_guard lock(part.mutex);
  take_unwritten(part, id, nullptr);
  const auto info = info_in(part, id);
  if (info == part.infos.end() || info->is_discarded) return false;
  info->is_outdated = true;
  info->is_discarded = discard;
  return discard;
}

Position MemoryIndex::put(CopyInfo info, const cache::Entry& written, size_t max_variants) {
  Part& part = parts_[part_of(info.page)];
  const std::lock_guard lock(part.mutex);
  if (!take_unwritten(part, info.id(), &written)) info.is_outdated = true;
  const auto others = infos_of(part.infos, info.page);
  const ptrdiff_t first = others.begin() - part.infos.begin();
  auto displaced = std::ranges::find(others, info.variant, &CopyInfo::variant);
  if (displaced == others.end() && others.size() >= max_variants) --displaced;
  Position gone = no_position;
  if (displaced != others.end()) {
    gone = std::exchange(*displaced, info).position;
  } else {
    append(part.infos, info);
    displaced = part.infos.end() - 1;
    ++size_;
  }
  std::rotate(part.infos.begin() + first, displaced, displaced + 1);
  return gone;
}

void MemoryIndex::erase(CopyId id, Position position) {
  Part& part = parts_[part_of(id.page)];
  const std::lock_guard lock(part.mutex);
  const auto info = info_in(part, id);
  if (info == part.infos.end() || info->position != position) return;
  part.infos.erase(info);
  --size_;
  if (part.infos.size() < part.infos.capacity() / 2) part.infos.shrink_to_fit();
}

void MemoryIndex::take(Load load) {
  for (size_t i = 0; i < part_count; ++i) {
    std::vector<CopyInfo>& infos = load.parts_[i];
    std::ranges::sort(infos, {}, [](const CopyInfo& info) { return std::pair(info.page, ~info.position); });
    const std::lock_guard lock(parts_[i].mutex);
    size_ += infos.size() - parts_[i].infos.size();
    parts_[i].infos.swap(infos);
  }
}

void MemoryIndex::clear() {
  take(Load(*this));
  for (Part& part : parts_) {
    const std::lock_guard lock(part.mutex);
    part.unwritten.clear();
  }
}

// Doubling would leave a third of the index empty.
void MemoryIndex::append(std::vector<CopyInfo>& infos, const CopyInfo& info) {
  if (infos.size() == infos.capacity()) infos.reserve(infos.size() + infos.size() / 4 + 2);
  infos.push_back(info);
}

std::vector<CopyInfo>::iterator MemoryIndex::info_in(Part& part, CopyId id) {
  const auto infos = infos_of(part.infos, id.page);
  const auto found = std::ranges::find(infos, id.variant, &CopyInfo::variant);
  return found != infos.end() ? found : part.infos.end();
}

bool MemoryIndex::take_unwritten(Part& part, CopyId id, const cache::Entry* entry) {
  const auto found = std::ranges::find(part.unwritten, id, &Unwritten::id);
  if (found == part.unwritten.end() || (entry != nullptr && found->entry != entry)) return false;
  part.unwritten.erase(found);
  if (part.unwritten.empty()) part.unwritten = std::vector<Waiting>();
  return true;
}

}  // namespace herdless::disk
