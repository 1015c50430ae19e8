#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace herdless::cache {

// One sparse in-memory file for all large bodies, so that sendfile needs no descriptor per body.
// A socket still refers to the pages after sendfile returns, so no offset is ever used twice: a freed body
// leaves a hole.
class BodyFile {
 public:
  static BodyFile& instance();

  bool usable() const { return is_usable_.load(std::memory_order_relaxed); }
  int descriptor() const { return descriptor_; }
  uint64_t whole_pages(uint64_t bytes) const { return (bytes + page_size_ - 1) / page_size_ * page_size_; }

  // The bytes that bodies have in it.
  std::atomic<size_t> held{0};

  // This takes only a range of offsets. Memory is used when the range is written.
  uint64_t reserve(uint64_t capacity) { return next_offset_.fetch_add(whole_pages(capacity)); }
  bool write(uint64_t offset, std::string_view data) const;

  // If the system will not take the pages back, the file takes no more bodies.
  void release(uint64_t offset, uint64_t size);

 private:
  BodyFile();

  uint64_t page_size_;
  int descriptor_;
  std::atomic<bool> is_usable_{false};
  std::atomic<uint64_t> next_offset_{0};
};

}  // namespace herdless::cache
