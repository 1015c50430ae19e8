#include "tier/disk/index/memory_index.hpp"

namespace herdless::disk {

MemoryIndex::Locked MemoryIndex::lock(uint64_t page) const {
  Part& part = parts_[part_of(page)];
  return {std::unique_lock(part.mutex), part.infos, part.unwritten};
}

std::span<CopyInfo> MemoryIndex::Locked::infos_of(uint64_t page) const {
  const auto first = std::ranges::lower_bound(infos, page, {}, &CopyInfo::page);
  return {first, std::find_if(first, infos.end(), [&](const CopyInfo& each) { return each.page != page; })};
}

CopyInfo* MemoryIndex::Locked::find(CopyId id) const {
  const std::span<CopyInfo> variants = infos_of(id.page);
  const auto found = std::ranges::find(variants, id.variant, &CopyInfo::variant);
  return found != variants.end() ? &*found : nullptr;
}

bool MemoryIndex::Locked::take_unwritten(CopyId id, const cache::Entry* entry) const {
  const auto found = std::ranges::find(unwritten, id, &Unwritten::id);
  if (found == unwritten.end() || (entry != nullptr && found->entry != entry)) return false;
  unwritten.erase(found);
  if (unwritten.empty()) unwritten = std::vector<Waiting>();
  return true;
}

bool MemoryIndex::has(uint64_t page) const {
  const Locked part = lock(page);
  return std::ranges::any_of(part.infos_of(page), [](const CopyInfo& info) { return !info.is_outdated; }) ||
         std::ranges::any_of(part.unwritten, [&](const Unwritten& each) { return each.id.page == page; });
}

MemoryIndex::Copies MemoryIndex::copies_of(uint64_t page) const {
  const Locked part = lock(page);
  Copies copies;
  for (const Unwritten& each : part.unwritten) {
    if (each.id.page == page) copies.unwritten.insert(copies.unwritten.begin(), each.entry);
  }
  for (const CopyInfo& info : part.infos_of(page)) {
    if (!info.is_outdated) copies.infos.push_back(info);
  }
  return copies;
}

std::vector<Position> MemoryIndex::positions_of(uint64_t page) const {
  const Locked part = lock(page);
  std::vector<Position> positions;
  for (const CopyInfo& info : part.infos_of(page)) positions.push_back(info.position);
  return positions;
}

std::optional<CopyInfo> MemoryIndex::find(CopyId id) const {
  const Locked part = lock(id.page);
  const CopyInfo* const info = part.find(id);
  return info != nullptr ? std::optional(*info) : std::nullopt;
}

std::optional<Unwritten> MemoryIndex::find_unwritten(CopyId id) const {
  const Locked part = lock(id.page);
  const auto found = std::ranges::find(part.unwritten, id, &Unwritten::id);
  return found != part.unwritten.end() ? std::optional<Unwritten>(*found) : std::nullopt;
}

bool MemoryIndex::add_unwritten(Unwritten unwritten, cache::Reservation room) {
  const Locked part = lock(unwritten.id.page);
  if (std::ranges::count(part.unwritten, unwritten.id, &Unwritten::id) > 0) return false;
  part.unwritten.push_back({std::move(unwritten), std::move(room)});
  return true;
}

bool MemoryIndex::outdate(CopyId id, bool discard) {
  const Locked part = lock(id.page);
  part.take_unwritten(id, nullptr);
  CopyInfo* const info = part.find(id);
  if (info == nullptr || info->is_discarded) return false;
  info->is_outdated = true;
  info->is_discarded = discard;
  return discard;
}

Position MemoryIndex::put(CopyInfo info, const cache::Entry& written, size_t max_variants) {
  const Locked part = lock(info.page);
  if (!part.take_unwritten(info.id(), &written)) info.is_outdated = true;
  const std::span<CopyInfo> variants = part.infos_of(info.page);
  const ptrdiff_t first = variants.data() - part.infos.data();
  CopyInfo* displaced = part.find(info.id());
  if (displaced == nullptr && variants.size() >= max_variants) displaced = &variants.back();
  if (displaced == nullptr) {
    append(part.infos, {});
    displaced = &part.infos.back();
    ++size_;
  }
  const Position gone = std::exchange(*displaced, info).position;
  std::rotate(part.infos.data() + first, displaced, displaced + 1);
  return gone;
}

void MemoryIndex::erase(CopyId id, Position position) {
  const Locked part = lock(id.page);
  const CopyInfo* const info = part.find(id);
  if (info == nullptr || info->position != position) return;
  part.infos.erase(part.infos.begin() + (info - part.infos.data()));
  --size_;
  if (part.infos.size() < part.infos.capacity() / 2) part.infos.shrink_to_fit();
}

void MemoryIndex::finish_loading() {
  for (size_t i = 0; i < part_count; ++i) {
    std::vector<CopyInfo> infos = std::exchange(loading_[i], {});
    std::ranges::sort(infos, {}, [](const CopyInfo& info) { return std::pair(info.page, ~info.position); });
    const std::lock_guard guard(parts_[i].mutex);
    size_ += infos.size() - parts_[i].infos.size();
    parts_[i].infos.swap(infos);
  }
}

void MemoryIndex::clear() {
  for (size_t i = 0; i < part_count; ++i) {
    const std::lock_guard guard(parts_[i].mutex);
    parts_[i].infos = std::vector<CopyInfo>();
    parts_[i].unwritten.clear();
    loading_[i] = std::vector<CopyInfo>();
  }
  size_ = 0;
}

// The vector grows by a quarter, since doubling would leave a third of the index empty.
void MemoryIndex::append(std::vector<CopyInfo>& infos, const CopyInfo& info) {
  if (infos.size() == infos.capacity()) infos.reserve(infos.size() + infos.size() / 4 + 2);
  infos.push_back(info);
}

}  // namespace herdless::disk
