#pragma once

#include <atomic>
#include <boost/container/flat_map.hpp>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

namespace herdless::disk {

// A file of frames that only ever grows at the end, so that bytes which a socket still refers to never
// change. One thread appends, and any may read.
class Segment {
 public:
  // It takes over the descriptor. A segment without a capacity is only read.
  explicit Segment(int descriptor, uint64_t capacity = 0);
  Segment(const Segment&) = delete;
  Segment& operator=(const Segment&) = delete;
  ~Segment();

  int descriptor() const { return descriptor_; }
  uint64_t size() const { return size_; }
  bool has_room_for(size_t bytes) const { return size_ + bytes <= capacity_; }
  // Throws std::system_error.
  void append(std::string_view bytes);

  // Each gives false unless it has filled all of `into`. The second never waits for the disk.
  bool read(uint64_t offset, std::span<char> into) const;
  bool read_if_cached(uint64_t offset, std::span<char> into) const;
  // Whether those bytes are in the page cache, and no other program has written to the file.
  bool can_send(uint64_t offset, size_t size) const;

 private:
  bool is_unchanged() const;
  void note_status();

  int descriptor_;
  uint64_t capacity_;
  void* mapping_;  // exists only for mincore(), and is never read
  std::atomic<uint64_t> size_{0};
  std::atomic<int64_t> changed_at_{0};
  std::atomic<bool> was_changed_by_others_{false};
};
using SegmentPtr = std::shared_ptr<Segment>;

// The open segments, by number. Thread-safe.
class Segments {
 public:
  SegmentPtr find(uint32_t number) const;
  void add(uint32_t number, SegmentPtr segment);
  // Only the writer calls the rest. Closing the last descriptor of a deleted file waits for the disk, so a
  // reader must not be the one to do it. close_unused() closes the files that remove() and clear() have taken
  // out.
  void remove(uint32_t number);
  void clear();
  void close_unused() {
    std::erase_if(removed_, [](const SegmentPtr& segment) { return segment.use_count() == 1; });
  }

 private:
  mutable std::mutex mutex_;  // guards the next
  boost::container::flat_map<uint32_t, SegmentPtr> open_;
  std::vector<SegmentPtr> removed_;
};

}  // namespace herdless::disk
