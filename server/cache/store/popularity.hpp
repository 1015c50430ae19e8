#pragma once

#include <atomic>
#include <vector>

#include "cache/budget/memory.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::cache {

// What eviction knows of one page. Both figures are base-2 logarithms, so worth() stands for
// requests x render time / size, as in GreedyDual-Size-Frequency.
struct Standing {
  double heat = 0;            // the logarithm of its count of requests, plus Popularity's clock
  float price = 0;            // the logarithm of its render time for each byte
  bool was_reused = false;    // since it was stored
  bool has_returned = false;  // after an eviction

  void set_price(Duration render_time, size_t bytes);
  double worth() const { return heat + price; }
  bool is_newcomer() const { return !was_reused && !has_returned; }
};

// Counts requests so that old ones fade. Thread-safe; the caller guards the Standing and the Ghosts.
//
// Counts halve with each step of a clock that follows competition, not time: one step when as many pages
// as the cache holds have had their second request, but only a small part of one when as many have been
// evicted. So a new working set soon displaces the old, and a scan does not.
class alignas(64) Popularity {
 public:
  struct Ghost {
    uint32_t tag = 0;
    float heat = 0;
  };
  // A shard remembers the counts of its evicted pages in this table.
  using Ghosts = std::vector<Ghost>;

  Popularity(const Memory& memory, const std::atomic<size_t>& pages) : memory_(memory), pages_(pages) {}

  // Returns the standing of a page at its first request. A recently evicted page keeps its earlier count.
  Standing initial_standing(size_t hash, const Ghosts& ghosts) const;
  // Returns true once the page is so popular that a few uncounted requests do not matter.
  bool count_request(Standing& standing);
  bool is_busy(const Standing& standing) const;
  void count_eviction(size_t hash, const Standing& standing, Ghosts& ghosts, size_t shard_count);

 private:
  static uint32_t tag_of(size_t hash) { return static_cast<uint32_t>(hash >> 32U) | 1U; }
  // The part of the budget that an average page takes.
  double share_of_a_page() const;

  const Memory& memory_;
  const std::atomic<size_t>& pages_;
  std::atomic<double> clock_{0};
};

}  // namespace herdless::cache
