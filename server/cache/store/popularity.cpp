#include "cache/store/popularity.hpp"

#include <algorithm>
#include <cmath>

namespace herdless::cache {
namespace {

// This cap bounds how long a page stays once it is no longer popular.
constexpr double most_requests = 64;
constexpr double requests_of_a_busy_page = 8;
constexpr double clock_per_turnover = 1.0 / 16;
constexpr size_t ghosts_per_page = 2;
// Any fetch costs the origin something.
constexpr Duration least_render_time = 1ms;

double heat_after_request(double heat, double clock) {
  return clock + std::log2(std::min(std::exp2(heat - clock) + 1, most_requests));
}

}  // namespace

void Standing::set_price(Duration render_time, size_t bytes) {
  price = static_cast<float>(
      std::log2(to_seconds(std::max(render_time, least_render_time)) / static_cast<double>(bytes)));
}

Standing Popularity::initial_standing(size_t hash, const Ghosts& ghosts) const {
  const double clock = clock_.load(std::memory_order_relaxed);
  if (ghosts.empty()) return {clock};
  const Ghost& ghost = ghosts[hash % ghosts.size()];
  if (ghost.tag != tag_of(hash)) return {clock};
  return {.heat = heat_after_request(ghost.heat, clock), .has_returned = true};
}

bool Popularity::count_request(Standing& standing) {
  const double clock = clock_.load(std::memory_order_relaxed);
  // Writing nothing lets the cores go on sharing a popular page's cache line.
  if (standing.heat - clock > std::log2(most_requests - 1)) return true;
  standing.heat = heat_after_request(standing.heat, clock);
  if (!standing.was_reused) clock_.fetch_add(share_of_a_page(), std::memory_order_relaxed);
  standing.was_reused = true;
  return false;
}

bool Popularity::is_busy(const Standing& standing) const {
  return standing.heat - clock_.load(std::memory_order_relaxed) >= std::log2(requests_of_a_busy_page);
}

void Popularity::count_eviction(size_t hash, const Standing& standing, Ghosts& ghosts, size_t shard_count) {
  clock_.fetch_add(clock_per_turnover * share_of_a_page(), std::memory_order_relaxed);
  const size_t wanted = ghosts_per_page * pages_ / shard_count + 1;
  // Resizing forgets all evicted pages, so it is done only after a large change.
  if (ghosts.size() * 2 < wanted || ghosts.size() > wanted * 2) ghosts = Ghosts(wanted);
  ghosts[hash % ghosts.size()] = {tag_of(hash), static_cast<float>(standing.heat)};
}

double Popularity::share_of_a_page() const {
  const double fullness = static_cast<double>(memory_.used()) / static_cast<double>(memory_.limit());
  return std::min(fullness, 1.0) / static_cast<double>(pages_.load());
}

}  // namespace herdless::cache
