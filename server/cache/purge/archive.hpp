#pragma once

#include "cache/purge/order.hpp"
#include "cache/purge/packed_list.hpp"

namespace herdless::cache {

// One generation of the purges that every follower has read. Slow fetches and pages in Redis are still
// checked against them, and for that a hash of each is enough. Only a pattern keeps its text.
class PurgeArchive {
 public:
  // Where a purge is in the two logs. Its number is 0 if it spares all of this node's pages.
  struct Position {
    uint64_t number = 0;
    uint64_t fleet_place = 0;
  };
  struct OldPattern {
    uint64_t hash;
    Position position;
    bool soft;
  };

  explicit PurgeArchive(size_t max_bytes) : slots_(max_bytes / sizeof(Slot) + 2) {}

  // Purges are added in the order of their numbers, and only while the archive is not full.
  void add(uint64_t hash, Position position, Time at) {
    Slot& slot = slots_[index_of(hash)];
    if (slot.hash == 0) ++size_;
    slot = {hash | 1U, position.number != 0 ? static_cast<uint32_t>(position.number) : slot.number,
            static_cast<uint32_t>(std::max(position.fleet_place, position_in(slot).fleet_place))};
    extend_to(position, at);
  }
  void add_pattern(const OldPattern& old, std::string_view prepared, Time at) {
    ++size_;
    patterns_.push_back(old, prepared);
    extend_to(old.position, at);
  }

  std::optional<Position> find(uint64_t hash) const {
    const Slot& slot = slots_[index_of(hash)];
    return slot.hash != 0 ? std::optional(position_in(slot)) : std::nullopt;
  }
  const PackedList<OldPattern>& patterns() const { return patterns_; }

  bool is_full() const {
    return size_ >= slots_.size() * 4 / 5 || patterns_.bytes() > 4 * slots_.size() * sizeof(Slot);
  }
  size_t size() const { return size_; }
  size_t bytes() const { return slots_.size() * sizeof(Slot) + patterns_.bytes(); }
  // No purge here is later than these.
  Position last() const { return last_; }
  Time last_at() const { return last_at_; }

 private:
  // A slot has the low halves of a position. It is empty if its hash is 0.
  struct Slot {
    uint64_t hash = 0;
    uint32_t number = 0;
    uint32_t fleet_place = 0;
  };

  size_t index_of(uint64_t hash) const {
    size_t index = (hash >> 1U) % slots_.size();
    while (slots_[index].hash != 0 && slots_[index].hash != (hash | 1U)) index = (index + 1) % slots_.size();
    return index;
  }
  Position position_in(const Slot& slot) const {
    const auto widen = [](uint32_t low, uint64_t most) { return most - static_cast<uint32_t>(most - low); };
    return {widen(slot.number, last_.number), widen(slot.fleet_place, last_.fleet_place)};
  }
  void extend_to(Position position, Time at) {
    last_ = {std::max(last_.number, position.number), std::max(last_.fleet_place, position.fleet_place)};
    last_at_ = std::max(last_at_, at);
  }

  std::vector<Slot> slots_;
  PackedList<OldPattern> patterns_;
  size_t size_ = 0;
  Position last_;
  Time last_at_;
};

}  // namespace herdless::cache
