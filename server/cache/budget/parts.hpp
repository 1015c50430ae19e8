#pragma once

#include <cstddef>

// How max_memory is divided. Each function takes max_memory, and stored pages get whatever is not in use.
namespace herdless::cache::part {

// The most that bytes in transit may take.
constexpr size_t transit(size_t max_memory) {
  return max_memory / 4;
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
