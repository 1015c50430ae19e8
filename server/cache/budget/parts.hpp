#pragma once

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

// The most that one worker's references to its most popular entries may keep in memory.
constexpr size_t hot_entries(size_t max_memory) {
  return max_memory / 16;
}

// The most that the log of purges may take.
constexpr size_t purge_log(size_t max_memory) {
  return max_memory / 16;
}

// How much freed heap may stay resident before it is returned to the system.
constexpr size_t untrimmed_heap(size_t max_memory) {
  return max_memory / 32;
}

// What the evictor keeps free, so that a fill seldom has to wait for it.
constexpr size_t headroom(size_t max_memory) {
  return max_memory / 256;
}

}  // namespace herdless::cache::part
