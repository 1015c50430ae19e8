#pragma once

#include <atomic>
#include <cmath>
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

  void set_price(Duration render_time, size_t bytes) {
    // Any fetch costs the origin something.
    const double seconds = to_seconds(std::max<Duration>(render_time, 1ms));
    price = static_cast<float>(std::log2(seconds / static_cast<double>(bytes)));
  }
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
  Standing initial_standing(size_t hash, const Ghosts& ghosts) const {
    const Ghost ghost = ghosts.empty() ? Ghost() : ghosts[hash % ghosts.size()];
    if (ghost.tag != tag_of(hash)) return {clock()};
    return {.heat = heat_after_request(ghost.heat), .has_returned = true};
  }

  // Returns true once the page is so popular that a few uncounted requests do not matter.
  bool count_request(Standing& standing) {
    // Writing nothing lets the cores go on sharing a popular page's cache line.
    if (standing.heat - clock() > std::log2(most_requests - 1)) return true;
    standing.heat = heat_after_request(standing.heat);
    if (!std::exchange(standing.was_reused, true)) advance_clock(1);
    return false;
  }

  bool is_busy(const Standing& standing) const { return standing.heat - clock() >= std::log2(busy_requests); }

  void count_eviction(size_t hash, const Standing& standing, Ghosts& ghosts, size_t shard_count) {
    advance_clock(clock_per_turnover);
    const size_t wanted = ghosts_per_page * pages_ / shard_count + 1;
    // Resizing forgets all evicted pages, so it is done only after a large change.
    if (ghosts.size() * 2 < wanted || ghosts.size() > wanted * 2) ghosts = Ghosts(wanted);
    ghosts[hash % ghosts.size()] = {tag_of(hash), static_cast<float>(standing.heat)};
  }

 private:
  // This cap bounds how long a page stays once it is no longer popular.
  static constexpr double most_requests = 64;
  static constexpr double busy_requests = 8;
  static constexpr double clock_per_turnover = 1.0 / 16;
  static constexpr size_t ghosts_per_page = 2;

  static uint32_t tag_of(size_t hash) { return static_cast<uint32_t>(hash >> 32U) | 1U; }
  double clock() const { return clock_.load(std::memory_order_relaxed); }

  double heat_after_request(double heat) const {
    const double now = clock();
    return now + std::log2(std::min(std::exp2(heat - now) + 1, most_requests));
  }

  // One call adds `steps` divided by the number of pages, and less while the cache is not full.
  void advance_clock(double steps) {
    const double fullness = static_cast<double>(memory_.used()) / static_cast<double>(memory_.limit());
    clock_.fetch_add(steps * std::min(fullness, 1.0) / static_cast<double>(pages_),
                     std::memory_order_relaxed);
  }

  const Memory& memory_;
  const std::atomic<size_t>& pages_;
  std::atomic<double> clock_{0};
};

}  // namespace herdless::cache
