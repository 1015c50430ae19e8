#include "tier/disk/index/directory.hpp"

namespace herdless::disk {
namespace {

// Clang 14 cannot compile this library's subrange.
struct Run {
  std::vector<Spot>::iterator first;
  std::vector<Spot>::iterator past_last;

  auto begin() const { return first; }
  auto end() const { return past_last; }
  size_t size() const { return static_cast<size_t>(past_last - first); }
};

Run spots_of(std::vector<Spot>& spots, uint64_t page) {
  const auto first = std::ranges::lower_bound(spots, page, {}, &Spot::page);
  return {first, std::find_if(first, spots.end(), [&](const Spot& each) { return each.page != page; })};
}

size_t bytes_held_by(const Unwritten& unwritten) {
  return unwritten.entry->footprint() + unwritten.key.size() + sizeof(unwritten);
}

}  // namespace

bool Directory::has(uint64_t page) const {
  Part& part = parts_[part_of(page)];
  const std::lock_guard lock(part.mutex);
  return !std::ranges::all_of(spots_of(part.spots, page), [](const Spot& spot) {
    return spot.is_outdated;
  }) || std::ranges::any_of(part.unwritten, [&](const Unwritten& each) { return each.name.page == page; });
}

Directory::Copies Directory::copies_of(uint64_t page) const {
  Part& part = parts_[part_of(page)];
  const std::lock_guard lock(part.mutex);
  Copies copies;
  for (const Unwritten& each : part.unwritten) {
    if (each.name.page == page) copies.unwritten.insert(copies.unwritten.begin(), each.entry);
  }
  for (const Spot& spot : spots_of(part.spots, page)) {
    if (!spot.is_outdated) copies.spots.push_back(spot);
  }
  return copies;
}

std::vector<Place> Directory::places_of(uint64_t page) const {
  Part& part = parts_[part_of(page)];
  const std::lock_guard lock(part.mutex);
  std::vector<Place> places;
  for (const Spot& spot : spots_of(part.spots, page)) places.push_back(spot.place);
  return places;
}

std::optional<Spot> Directory::find(Name name) const {
  Part& part = parts_[part_of(name.page)];
  const std::lock_guard lock(part.mutex);
  const auto spot = spot_in(part, name);
  return spot != part.spots.end() ? std::optional(*spot) : std::nullopt;
}

std::optional<Unwritten> Directory::find_unwritten(Name name) const {
  Part& part = parts_[part_of(name.page)];
  const std::lock_guard lock(part.mutex);
  const auto found = std::ranges::find(part.unwritten, name, &Unwritten::name);
  return found != part.unwritten.end() ? std::optional(*found) : std::nullopt;
}

bool Directory::add_unwritten(Unwritten unwritten) {
  Part& part = parts_[part_of(unwritten.name.page)];
  const std::lock_guard lock(part.mutex);
  if (std::ranges::count(part.unwritten, unwritten.name, &Unwritten::name) > 0) return false;
  memory_.recount_unwritten(0, bytes_held_by(unwritten));
  part.unwritten.push_back(std::move(unwritten));
  return true;
}

void Directory::drop_unwritten(Name name, const cache::Entry& entry) {
  Part& part = parts_[part_of(name.page)];
  const std::lock_guard lock(part.mutex);
  take_unwritten(part, name, &entry);
}

bool Directory::outdate(Name name, bool doom) {
  Part& part = parts_[part_of(name.page)];
  const std::lock_guard lock(part.mutex);
  take_unwritten(part, name, nullptr);
  const auto spot = spot_in(part, name);
  if (spot == part.spots.end() || spot->is_doomed) return false;
  spot->is_outdated = true;
  spot->is_doomed = doom;
  return doom;
}

Place Directory::put(Spot spot, const cache::Entry& written, size_t max_variants) {
  Part& part = parts_[part_of(spot.page)];
  const std::lock_guard lock(part.mutex);
  if (!take_unwritten(part, spot.name(), &written)) spot.is_outdated = true;
  const auto others = spots_of(part.spots, spot.page);
  const ptrdiff_t first = others.begin() - part.spots.begin();
  auto displaced = std::ranges::find(others, spot.variant, &Spot::variant);
  if (displaced == others.end() && others.size() >= max_variants) --displaced;
  Place gone = nowhere;
  if (displaced != others.end()) {
    gone = std::exchange(*displaced, spot).place;
  } else {
    append(part.spots, spot);
    displaced = part.spots.end() - 1;
    ++size_;
  }
  std::rotate(part.spots.begin() + first, displaced, displaced + 1);
  return gone;
}

void Directory::erase(Name name, Place place) {
  Part& part = parts_[part_of(name.page)];
  const std::lock_guard lock(part.mutex);
  const auto spot = spot_in(part, name);
  if (spot == part.spots.end() || spot->place != place) return;
  part.spots.erase(spot);
  --size_;
  if (part.spots.size() < part.spots.capacity() / 2) part.spots.shrink_to_fit();
}

void Directory::take(Load load) {
  for (size_t i = 0; i < part_count; ++i) {
    std::vector<Spot>& spots = load.parts_[i];
    std::ranges::sort(spots, {}, [](const Spot& spot) { return std::pair(spot.page, ~spot.place); });
    const std::lock_guard lock(parts_[i].mutex);
    size_ += spots.size() - parts_[i].spots.size();
    parts_[i].spots.swap(spots);
  }
}

void Directory::clear() {
  take(Load(*this));
  for (Part& part : parts_) {
    const std::lock_guard lock(part.mutex);
    for (const Unwritten& each : std::exchange(part.unwritten, {}))
      memory_.recount_unwritten(bytes_held_by(each), 0);
  }
}

// Doubling would leave a third of the directory empty.
void Directory::append(std::vector<Spot>& spots, const Spot& spot) {
  if (spots.size() == spots.capacity()) spots.reserve(spots.size() + spots.size() / 4 + 2);
  spots.push_back(spot);
}

std::vector<Spot>::iterator Directory::spot_in(Part& part, Name name) {
  const auto spots = spots_of(part.spots, name.page);
  const auto found = std::ranges::find(spots, name.variant, &Spot::variant);
  return found != spots.end() ? found : part.spots.end();
}

bool Directory::take_unwritten(Part& part, Name name, const cache::Entry* entry) {
  const auto found = std::ranges::find(part.unwritten, name, &Unwritten::name);
  if (found == part.unwritten.end() || (entry != nullptr && found->entry != entry)) return false;
  memory_.recount_unwritten(bytes_held_by(*found), 0);
  part.unwritten.erase(found);
  if (part.unwritten.empty()) part.unwritten = std::vector<Unwritten>();
  return true;
}

}  // namespace herdless::disk
