#pragma once

#include <algorithm>
#include <cstddef>

// How max_memory is divided. Each function takes max_memory, and stored pages get whatever is not in use.
namespace herdless::cache::part {

// The most that bytes in transit may take.
constexpr size_t transit(size_t max_memory) {
  return max_memory / 4;
}

// Once slow readers keep this much of the stored bodies in memory, no further large body is taken in.
constexpr size_t pinned(size_t max_memory) {
  return max_memory / 2;
}

// The most that holes in the heap, which are too small for new pages, may take from the pages.
constexpr size_t unusable_holes(size_t max_memory) {
  return max_memory / 3 * 2;
}

// The most that the TLS and HTTP/2 state of open connections may take from the pages.
constexpr size_t sessions(size_t max_memory) {
  return max_memory / 2;
}

// What stored pages keep, however much else is counted against max_memory.
constexpr size_t least_for_pages(size_t max_memory) {
  return max_memory / 8;
}

// The most that one worker's references to its most popular entries may keep in memory.
constexpr size_t hot_entries(size_t max_memory) {
  return max_memory / 16;
}

// The most that the log of purges may take.
constexpr size_t purge_log(size_t max_memory) {
  return max_memory / 16;
}

// How much of a purge log of this size counts against max_memory. A small node's log may exceed its part. The
// first 8 MiB then come from the process's fixed allowance, so that ordinary purges evict no further page.
constexpr size_t counted_purge_log(size_t max_memory, size_t bytes) {
  return std::max(std::min(bytes, purge_log(max_memory)), bytes - std::min(bytes, size_t{8} << 20U));
}

// How much freed heap may stay resident before it is returned to the system.
constexpr size_t untrimmed_heap(size_t max_memory) {
  return max_memory / 32;
}

// What the evictor keeps free, so that a fill seldom has to wait for it.
constexpr size_t headroom(size_t max_memory) {
  return max_memory / 256;
}

// A fill past this size counts as large.
constexpr size_t small_body(size_t max_memory) {
  return max_memory / 64;
}

// The size of a large file's slices, within fixed bounds.
constexpr size_t slice(size_t max_memory) {
  return max_memory / 64;
}

// The most that the disk's index counts against max_memory. The rest of it comes on top.
constexpr size_t disk_index(size_t max_memory) {
  return max_memory / 4;
}

// With more than this waiting to be written, the disk is behind.
constexpr size_t disk_backlog(size_t max_memory) {
  return max_memory / 32;
}

// While this much is free, every page that is read from the disk moves into memory.
constexpr size_t room_to_promote(size_t max_memory) {
  return max_memory / 16;
}

// Once memory is this far over its limit, no large body moves from the disk into memory.
constexpr size_t promotion_overshoot(size_t max_memory) {
  return max_memory / 8;
}

// The most that may wait in one of the compressor's queues.
constexpr size_t compression_queue(size_t max_memory) {
  return max_memory / 32;
}

}  // namespace herdless::cache::part
