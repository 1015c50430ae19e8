#pragma once

#include <boost/container/small_vector.hpp>
#include <mutex>
#include <random>

#include "cache/object/entry.hpp"
#include "tier/disk/index/spot.hpp"

namespace herdless::disk {

// An entry on its way to the disk.
struct Unwritten {
  Name name;
  std::string key;
  cache::EntryPtr entry;
  uint64_t purges_seen = 0;
  bool was_reused = false;
  Time since;  // on the real clock
};

// Where each copy is: on disk, or still waiting to be written. Thread-safe, and no lock of it is held across
// a call to the disk. Its locks come after a shard's of the store.
class Directory {
 public:
  // Those that may be served, the newest first.
  struct Copies {
    boost::container::small_vector<cache::EntryPtr, 1> unwritten;
    boost::container::small_vector<Spot, 2> spots;
  };
  // Collects the spots of a whole index, which is quicker than putting each in its place.
  class Load {
   public:
    explicit Load(const Directory& directory) : directory_(directory) {}
    void add(const Spot& spot) { append(parts_[directory_.part_of(spot.page)], spot); }

   private:
    friend class Directory;
    const Directory& directory_;
    std::vector<std::vector<Spot>> parts_{part_count};
  };

  explicit Directory(cache::Memory& memory) : memory_(memory) {}

  size_t size() const { return size_; }
  size_t unwritten_bytes() const { return memory_.unwritten(); }

  bool has(uint64_t page) const;
  Copies copies_of(uint64_t page) const;
  // Outdated ones too.
  std::vector<Place> places_of(uint64_t page) const;
  std::optional<Spot> find(Name name) const;
  std::optional<Unwritten> find_unwritten(Name name) const;

  // Gives it as changed, if there is one.
  template <typename Change>
  std::optional<Spot> change(Name name, const Change& change) {
    Part& part = parts_[part_of(name.page)];
    const std::lock_guard lock(part.mutex);
    const auto spot = spot_in(part, name);
    if (spot == part.spots.end()) return std::nullopt;
    change(*spot);
    return *spot;
  }

  // False if one of that name is waiting already.
  bool add_unwritten(Unwritten unwritten);
  // If it is still the one that waits.
  void drop_unwritten(Name name, const cache::Entry& entry);
  // Memory has a later copy, or with `doom` none. True if a spot is newly doomed.
  bool outdate(Name name, bool doom);

  // Gives the place of the copy that has to go for it, if any: of the same variant, or else the page's
  // oldest. It is outdated unless `written` is still the entry that waits.
  Place put(Spot spot, const cache::Entry& written, size_t max_variants);
  void erase(Name name, Place place);
  void take(Load load);
  void clear();

 private:
  static constexpr size_t part_bits = 12;
  static constexpr size_t part_count = size_t{1} << part_bits;
  struct Part {
    std::mutex mutex;         // guards both
    std::vector<Spot> spots;  // by page
    std::vector<Unwritten> unwritten;
  };

  static void append(std::vector<Spot>& spots, const Spot& spot);
  static std::vector<Spot>::iterator spot_in(Part& part, Name name);
  // With an entry, only if it is that one. Says whether there was one.
  bool take_unwritten(Part& part, Name name, const cache::Entry* entry);
  size_t part_of(uint64_t page) const { return page * scrambler_ >> (64 - part_bits); }

  // Secret, so that chosen URLs cannot pile up in one part.
  const uint64_t scrambler_ = Random(std::random_device()()).bits() | 1U;
  mutable std::vector<Part> parts_{part_count};
  std::atomic<size_t> size_{0};
  cache::Memory& memory_;
};

}  // namespace herdless::disk
