#include "cache/store/tag_index.hpp"

#include <algorithm>

#include "cache/budget/memory.hpp"

namespace herdless::cache {

// Another link of the same tag has the same place in the set, so the first is replaced where it stands.
void TagIndex::Part::push_front(Link& link) {
  const std::lock_guard lock(mutex);
  const auto [first, is_new] = firsts.insert(&link);
  if (is_new) return;
  link.next = std::exchange(const_cast<Link*&>(*first), &link);
  link.next->previous = &link;
}

void TagIndex::Part::remove(Link& link) {
  const std::lock_guard lock(mutex);
  unlink(link);
}

void TagIndex::Part::unlink(Link& link) {
  if (link.next != nullptr) link.next->previous = link.previous;
  if (link.previous != nullptr) {
    link.previous->next = link.next;
  } else if (link.next != nullptr) {
    const_cast<Link*&>(*firsts.find(&link)) = link.next;
  } else {
    firsts.erase(&link);
    if (firsts.size() * 8 + 64 < firsts.bucket_count()) firsts.rehash(0);
  }
}

TagIndex::Links::Links(std::string_view key, size_t count)
    : key_(key.data()), key_size_(static_cast<uint32_t>(key.size())), count_(static_cast<uint32_t>(count)) {
  std::uninitialized_default_construct_n(all().data(), count);
}

size_t TagIndex::Links::footprint() const {
  return heap_size(sizeof(Links) + count_ * sizeof(Link)) + count_ * (2 * sizeof(void*));
}

void TagIndex::update(std::unique_ptr<Links>& links, std::string_view key, std::vector<uint32_t> hashes) {
  std::sort(hashes.begin(), hashes.end());
  hashes.erase(std::unique(hashes.begin(), hashes.end()), hashes.end());
  const std::span<Link> old = links ? links->all() : std::span<Link>();
  if (std::ranges::equal(old, hashes, {}, &Link::hash)) return;

  // The new links come first, so that no walk that begins meanwhile misses a tag that stays.
  std::unique_ptr<Links> made;
  if (!hashes.empty()) made.reset(new (Tail{hashes.size() * sizeof(Link)}) Links(key, hashes.size()));
  for (uint32_t place = 0; place < hashes.size(); ++place) {
    Link& link = made->all()[place] = {.hash = hashes[place], .place = place};
    part_of(link.hash).push_front(link);
  }
  for (Link& link : old) part_of(link.hash).remove(link);
  links = std::move(made);
}

std::vector<std::string> TagIndex::Walk::next_keys(size_t most) {
  std::vector<std::string> keys;
  const std::lock_guard lock(part_.mutex);
  Link* last = &place_;
  while (last->next != nullptr && keys.size() < most) {
    last = last->next;
    if (last->place == UINT32_MAX) continue;
    const Links& owner = *(reinterpret_cast<const Links*>(last - last->place) - 1);
    keys.emplace_back(owner.key_, owner.key_size_);
  }
  if (last == &place_) return keys;
  part_.unlink(place_);
  place_.previous = last;
  place_.next = std::exchange(last->next, &place_);
  if (place_.next != nullptr) place_.next->previous = &place_;
  return keys;
}

}  // namespace herdless::cache
