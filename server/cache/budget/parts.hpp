#pragma once

#include <algorithm>
#include <cstddef>

// How max_memory is divided. Stored pages get whatever is not in use.
namespace herdless::cache::part {

struct Fraction {
  constexpr size_t operator()(size_t max_memory) const { return max_memory / denominator * numerator; }

  size_t numerator;
  size_t denominator;
};

// The most that bytes in transit may take.
inline constexpr Fraction transit{1, 4};

// Once slow readers keep this much of the stored bodies in memory, no further large body is taken in.
inline constexpr Fraction pinned{1, 2};

// The most that holes in the heap, which are too small for new pages, may take from the pages.
inline constexpr Fraction unusable_holes{2, 3};

// What stored pages keep, however much else is counted against max_memory.
inline constexpr Fraction least_for_pages{1, 8};

// The most that one worker's references to its most popular entries may keep in memory.
inline constexpr Fraction hot_entries{1, 16};

// The most that the log of purges takes from the pages. A small node's log may be larger.
inline constexpr Fraction purge_log{1, 16};

// How much the heap may hold besides the pages before that takes room from them. The resident set may pass
// max_memory by a quarter, plus 32 MiB. The program's code takes 16 MiB of that, and 6 MiB are left for what
// is allocated between two measurements.
constexpr size_t overhead(size_t max_memory) {
  return max_memory / 4 + (size_t{10} << 20U);
}

// How much freed heap may stay resident before it is returned to the system.
inline constexpr Fraction untrimmed_heap{1, 32};

// What the evictor keeps free, so that a fill seldom has to wait for it.
inline constexpr Fraction headroom{1, 256};

// A fill past this size counts as large.
inline constexpr Fraction small_body{1, 64};

// The size of a large file's slices, within fixed bounds.
inline constexpr Fraction slice{1, 64};

// The most that the disk's index counts against max_memory. The rest of it comes on top.
inline constexpr Fraction disk_index{1, 4};

// With more than this waiting to be written, the disk is behind.
inline constexpr Fraction disk_backlog{1, 32};

// While this much is free, every page that is read from the disk moves into memory.
inline constexpr Fraction room_to_promote{1, 16};

// Once memory is this far over its limit, no large body moves from the disk into memory.
inline constexpr Fraction promotion_overshoot{1, 8};

// The most that may wait in one of the compressor's queues.
inline constexpr Fraction compression_queue{1, 32};

// The most that the samples for advice may take. They come on top of max_memory, within the quarter by which
// the resident set may exceed it.
constexpr size_t survey(size_t max_memory, bool is_observing) {
  return is_observing ? std::min(max_memory / 4, size_t{64} << 20U)
                      : std::min(max_memory / 16, size_t{4} << 20U);
}

}  // namespace herdless::cache::part
