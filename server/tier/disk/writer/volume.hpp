#pragma once

#include "tier/disk/index/frame.hpp"
#include "tier/disk/index/shared_state.hpp"
#include "tier/disk/writer/catalog.hpp"
#include "tier/disk/writer/folder.hpp"

namespace herdless::disk {

// The copies in one folder. It keeps the segments, the catalog and the memory index in step, and within
// max_size. Only one thread may use it. After an SQLite::Exception it must be destroyed, but a
// std::system_error loses only the copy that was being written.
class Volume {
 public:
  Volume(SharedState& shared, const Folder& folder);

  Catalog& catalog() { return catalog_; }
  // Later copies get this position or a higher one.
  Position end() const;

  // Each does one batch, and gives true after the last. The first fills the memory index. No copy may change
  // before the second is done too.
  bool load_index();
  bool finish_loading();
  // How many of the catalog's copies were cut off or too old.
  size_t lost_count() const { return lost_.size(); }

  // Writes the entry with `times` in place of its own, and gives false if it is too large. The copy is marked
  // as outdated unless the index still has the entry as unwritten.
  bool write(const Unwritten& unwritten, const policy::Freshness& times);
  // The frame points into `bytes`.
  std::optional<Frame> read(const CopyInfo& info, std::string& bytes) const;
  void remove(Position position);
  void remove(const Row& row);
  void apply(const cache::PurgeEffect& effect, const Row& row);
  // The effect of the pending purges.
  cache::PurgeEffect effect_on(const Row& row, uint64_t* number = nullptr) const;
  void commit();
  // Removes the slices of the large files that the queue has as retired.
  void remove_retired();
  // Follows max_size, and the room that the file system has.
  void update_limit();

 private:
  static constexpr uint64_t block_bytes = 4096;
  struct Usage {
    uint64_t size = 0;  // on the disk
    uint64_t live = 0;
    uint64_t turn = 0;  // in the order of eviction
  };

  void count(const CopyInfo& info, bool is_added);
  // Records that the copy is now at `position`, and the effect of any soft purge on it.
  void update(const Row& row, Position position, const cache::PurgeEffect& effect);
  // Seals the frame, and writes it.
  Position append(std::string& frame);
  void note_size(uint32_t number, const Segment& segment);
  void delete_segment(uint32_t number);
  void limit_log();

  // cleaning.cpp defines these.
  size_t segment_size() const;
  size_t budget() const;
  void make_room(size_t bytes);
  void evict();
  // Empties a segment. It moves the copies at `kept` to the end, or all live copies if that is null.
  void clean(uint32_t number, const std::vector<Position>* kept = nullptr);
  // Gives false if the copy is purged or damaged.
  bool move(const Row& row);

  SharedState& shared_;
  const Folder& folder_;
  Catalog catalog_;
  std::vector<Position> lost_;
  size_t cut_off_ = 0;  // how many of those were in files that were cut short
  std::map<uint32_t, Usage> usage_;
  Usage total_;
  uint64_t last_turn_ = 0;
  int64_t cost_of_all_ = 0;  // the sum of each copy's cost_score times its size
  size_t limit_ = 0;         // max_size, or what the file system allows
  bool has_warned_of_space_ = false;
  uint32_t next_number_ = 1;
  SegmentPtr last_;  // the segment that is being written; its number is next_number_ - 1
};

}  // namespace herdless::disk
