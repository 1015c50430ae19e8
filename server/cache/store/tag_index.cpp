#include "cache/store/tag_index.hpp"

#include <algorithm>
#include <boost/unordered/unordered_flat_set.hpp>
#include <mutex>

#include "cache/budget/memory.hpp"

namespace herdless::cache {

constexpr size_t tag_index_parts = 256;

// The lists of some tags, each found by its first link.
struct alignas(64) TagIndex::Part {
  struct ByHash {
    size_t operator()(const Link* link) const { return link->hash; }
    bool operator()(const Link* a, const Link* b) const { return a->hash == b->hash; }
  };

  // Another link of the same tag has the same place in the set.
  static void replace(Link* const& first, Link* other) { const_cast<Link*&>(first) = other; }

  void push_front(Link& link) {
    const auto [first, is_new] = firsts.insert(&link);
    if (is_new) return;
    link.next = *first;
    link.next->previous = &link;
    replace(*first, &link);
  }

  void remove(Link& link) {
    if (link.next != nullptr) link.next->previous = link.previous;
    if (link.previous != nullptr) {
      link.previous->next = link.next;
    } else if (link.next != nullptr) {
      replace(*firsts.find(&link), link.next);
    } else {
      firsts.erase(&link);
      if (firsts.size() * 8 + 64 < firsts.bucket_count()) firsts.rehash(0);
    }
    link.next = link.previous = nullptr;
  }

  static void insert_after(Link& earlier, Link& link) {
    link.previous = &earlier;
    link.next = std::exchange(earlier.next, &link);
    if (link.next != nullptr) link.next->previous = &link;
  }

  std::mutex mutex;  // guards the set and its lists
  boost::unordered_flat_set<Link*, ByHash, ByHash> firsts;
};

TagIndex::TagIndex() : parts_(std::make_unique<Part[]>(tag_index_parts)) {}

TagIndex::~TagIndex() = default;

TagIndex::Part& TagIndex::part_of(const Link& link) {
  return parts_[link.hash % tag_index_parts];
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
    Link& link = made->all()[place];
    link.hash = hashes[place];
    link.place = place;
    const std::lock_guard lock(part_of(link).mutex);
    part_of(link).push_front(link);
  }
  for (Link& link : old) {
    const std::lock_guard lock(part_of(link).mutex);
    part_of(link).remove(link);
  }
  links = std::move(made);
}

TagIndex::Walk::Walk(TagIndex& index, uint32_t hash) : index_(index) {
  place_.hash = hash;
  const std::lock_guard lock(index_.part_of(place_).mutex);
  index_.part_of(place_).push_front(place_);
}

TagIndex::Walk::~Walk() {
  const std::lock_guard lock(index_.part_of(place_).mutex);
  index_.part_of(place_).remove(place_);
}

std::vector<std::string> TagIndex::Walk::next_keys(size_t most) {
  std::vector<std::string> keys;
  Part& part = index_.part_of(place_);
  const std::lock_guard lock(part.mutex);
  Link* last = &place_;
  while (last->next != nullptr && keys.size() < most) {
    last = last->next;
    if (last->place == UINT32_MAX) continue;
    const Links& owner = *(reinterpret_cast<const Links*>(last - last->place) - 1);
    keys.emplace_back(owner.key_, owner.key_size_);
  }
  if (last != &place_) {
    part.remove(place_);
    Part::insert_after(*last, place_);
  }
  return keys;
}

}  // namespace herdless::cache
