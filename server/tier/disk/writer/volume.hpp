#pragma once

#include "tier/disk/index/frame.hpp"
#include "tier/disk/index/shelf.hpp"
#include "tier/disk/writer/catalog.hpp"
#include "tier/disk/writer/folder.hpp"

namespace herdless::disk {

// The copies in one folder. It keeps their frames, rows and spots in step, and within max_size. For one
// thread. After an SQLite::Exception it must go; a std::system_error costs only the copy that was being
// written.
class Volume {
 public:
  Volume(Shelf& shelf, const Folder& folder, Clocks clocks);
  Volume(const Volume&) = delete;
  Volume& operator=(const Volume&) = delete;

  Catalog& catalog() { return catalog_; }
  Time now() const { return clocks_().steady; }
  // Later copies come at it or after.
  Place end() const;

  // Each does one batch, and gives true after the last. After the first, the shelf has the spots. No copy may
  // change before the second is done too.
  bool load_spots();
  bool finish_loading();
  // How many of those that the index had were cut off or too old.
  size_t lost_count() const { return lost_.size(); }

  // With those times in place of its own. False if it is too large. Unless the directory has it as unwritten
  // until then, its spot is outdated.
  bool write(const Unwritten& unwritten, const policy::Freshness& times);
  // The frame points into `bytes`.
  std::optional<Frame> read(const Spot& spot, std::string& bytes) const;
  void remove(Place place);
  void remove(const Row& row);
  void apply(const Lingering::Effect& effect, const Row& row);
  // Of the purges that are lingering.
  Lingering::Effect effect_on(const Row& row) const;
  void commit();
  // Follows max_size, and the room that the file system has.
  void fit();

 private:
  static constexpr uint64_t block_bytes = 4096;
  struct Usage {
    uint64_t size = 0;  // on the disk
    uint64_t live = 0;
    uint64_t turn = 0;  // in the order of eviction
  };

  void count(const Spot& spot, bool is_added);
  // Seals it.
  Place append(std::string& frame);
  Segment& segment_for(size_t bytes);
  void note_size(uint32_t number, const Segment& segment);
  void delete_segment(uint32_t number);
  void publish_size();
  void limit_log();

  // disk/keeper/cleaning.cpp has these.
  size_t segment_size() const;
  size_t budget() const;
  void make_room(size_t bytes);
  void evict();
  // Keeps those places, or else all.
  void clean(uint32_t number, const std::vector<Place>* kept = nullptr);
  std::vector<Spot> spots_in(uint32_t number);
  // False if it is purged or damaged.
  bool move(const Row& row);

  Shelf& shelf_;
  const Folder& folder_;
  Clocks clocks_;
  Catalog catalog_;
  std::optional<Directory::Load> load_{shelf_.directory};
  std::vector<Place> lost_;
  size_t cut_off_ = 0;  // of those
  std::map<uint32_t, Usage> usage_;
  Usage total_;
  uint64_t last_turn_ = 0;
  int64_t price_of_all_ = 0;  // each copy's, times its size
  size_t limit_ = 0;          // max_size, or what the file system allows
  bool has_said_short_ = false;
  uint32_t next_number_ = 1;
  SegmentPtr last_;  // which is being written, and has the number before that
};

}  // namespace herdless::disk
