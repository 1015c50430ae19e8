#pragma once

#include <boost/container/small_vector.hpp>
#include <mutex>
#include <random>

#include "cache/object/entry.hpp"
#include "tier/disk/index/copy_info.hpp"

namespace herdless::disk {

// An entry that waits to be written.
struct Unwritten {
  CopyId id;
  std::string key;
  cache::EntryPtr entry;
  uint64_t purges_seen = 0;
  bool was_reused = false;
  Time since;  // on the real clock
};

// Knows where each copy is on disk, and which entries wait to be written. Thread-safe. Its locks come after
// the store's, and none is held across a call to the disk.
class MemoryIndex {
 public:
  // The copies that may be served, with the newest first.
  struct Copies {
    boost::container::small_vector<cache::EntryPtr, 1> unwritten;
    boost::container::small_vector<CopyInfo, 2> infos;
  };

  size_t size() const { return size_; }

  bool has(uint64_t page) const;
  Copies copies_of(uint64_t page) const;
  // This includes outdated copies.
  std::vector<Position> positions_of(uint64_t page) const;
  std::optional<CopyInfo> find(CopyId id) const;
  std::optional<Unwritten> find_unwritten(CopyId id) const;

  // Gives false if there is no such copy.
  bool change(CopyId id, const auto& apply) {
    const Locked part = lock(id.page);
    CopyInfo* const info = part.find(id);
    if (info != nullptr) apply(*info);
    return info != nullptr;
  }

  // Gives false if an entry with that id is waiting already.
  bool add_unwritten(Unwritten unwritten, cache::Reservation room = {});
  // Does nothing if another entry has taken its place.
  void drop_unwritten(const Unwritten& gone) { lock(gone.id.page).take_unwritten(gone.id, gone.entry.get()); }
  // Notes that memory has a later copy or, with `discard`, none. Gives true if a copy is newly discarded.
  bool outdate(CopyId id, bool discard);

  // Adds a copy, which is outdated unless `written` is still the entry that waits. Gives the position of any
  // copy that it displaces: that of the same variant, or else the page's oldest.
  Position put(CopyInfo info, const cache::Entry& written, size_t max_variants);
  void erase(CopyId id, Position position);

  // Only the writer calls these. A start collects all the copies and then sorts them once, which is quicker
  // than inserting each in order.
  void load(const CopyInfo& info) { append(loading_[part_of(info.page)], info); }
  void finish_loading();
  void clear();

 private:
  static constexpr size_t part_bits = 12;
  static constexpr size_t part_count = size_t{1} << part_bits;
  struct Waiting : Unwritten {
    cache::Reservation room;
  };
  struct Part {
    std::mutex mutex;             // guards both
    std::vector<CopyInfo> infos;  // sorted by page
    std::vector<Waiting> unwritten;
  };
  // A part's contents, while its lock is held.
  struct Locked {
    std::span<CopyInfo> infos_of(uint64_t page) const;
    CopyInfo* find(CopyId id) const;
    // Removes the waiting entry, and says whether there was one. If `entry` is given, it removes only that
    // one.
    bool take_unwritten(CopyId id, const cache::Entry* entry) const;

    std::unique_lock<std::mutex> guard;
    std::vector<CopyInfo>& infos;
    std::vector<Waiting>& unwritten;
  };

  static void append(std::vector<CopyInfo>& infos, const CopyInfo& info);
  size_t part_of(uint64_t page) const { return page * scrambler_ >> (64 - part_bits); }
  Locked lock(uint64_t page) const;

  // This factor is secret, so that chosen URLs cannot pile up in one part.
  const uint64_t scrambler_ = Random(std::random_device()()).bits() | 1U;
  mutable std::vector<Part> parts_{part_count};
  std::vector<std::vector<CopyInfo>> loading_{part_count};
  std::atomic<size_t> size_{0};
};

}  // namespace herdless::disk
