#include "policy/lifetime/freshness.hpp"

#include <algorithm>
#include <cmath>

namespace herdless::policy {

namespace {

// The share of expiries at which we accept that no request comes in time to start the refresh.
constexpr double share_missed = 0.012;
// The next render may take this many times as long as the last one.
constexpr double render_margin = 1.3;
// The shortest wait for a request, as a share of the lifetime. It causes that share of extra renders, and
// allows for traffic that has dropped since it was measured.
constexpr double least_wait = 0.02;

// How long before its expiry a page's refresh is due.
Duration lead_of(const Freshness& freshness, const Route& route, Pace pace) {
  const Duration lifetime = freshness.expires_at - freshness.stored_at;
  const Duration longest = scaled(lifetime, route.early_window);
  if (pace.samples == 0) return longest;
  // This is the quantile of a Poisson process's next gap, given the mean of `count` earlier gaps. It tends
  // to 4.4 times the mean.
  const double count = pace.samples;
  const Duration wait =
      scaled(std::chrono::milliseconds(pace.mean_gap), count * (std::pow(share_missed, -1 / count) - 1));
  return std::min(longest,
                  scaled(freshness.delta, render_margin) + std::max(wait, scaled(lifetime, least_wait)));
}

}  // namespace

Freshness start_freshness(const Lifetime& lifetime, const Route& route, Time last_byte, Duration delta,
                          Random& random) {
  const auto [fresh, age, stale_while_revalidate, stale_if_error] = lifetime;
  const Duration jitter = fresh > 0s ? scaled(fresh, route.jitter * random.unit()) : 0s;
  return {last_byte, last_byte + fresh - jitter, age, delta, stale_while_revalidate, stale_if_error};
}

Freshness capped(Freshness freshness, const Route& route) {
  if (!route.max_ttl || freshness.expires_at <= freshness.stored_at + *route.max_ttl) return freshness;
  freshness.expires_at = freshness.stored_at + *route.max_ttl;
  if (!route.stale_while_revalidate)
    freshness.stale_while_revalidate = std::min(freshness.stale_while_revalidate, *route.max_ttl);
  return freshness;
}

bool should_refresh_early(const Freshness& freshness, const Route& route, Time now, Random& random,
                          Pace pace) {
  const double left = to_seconds(freshness.time_left(now));
  // Without the window, a very busy page would be refreshed without pause. At 1,000 requests a second, a 1 s
  // render and a 5 s TTL, the paper's rule renders 4.4 times in each TTL, and a window of 50% 1.4 times.
  if (route.beta == 0 || left > route.early_window * to_seconds(freshness.expires_at - freshness.stored_at))
    return false;
  if (route.beta == Route::auto_beta) return freshness.time_left(now) <= lead_of(freshness, route, pace);
  return -to_seconds(freshness.delta) * route.beta * std::log(random.unit()) >= left;
}

Pace pace_after(Pace pace, const Freshness& freshness, const Route& route, Time now) {
  const Time due = freshness.expires_at - lead_of(freshness, route, pace);
  // A refresh before the due time was not started by a visitor, so it is no sample.
  if (route.beta != Route::auto_beta || now < due) return pace;
  const uint32_t count = std::min<uint32_t>(pace.samples + 1, Pace::most_samples);
  const double gap = std::min<double>(1000 * to_seconds(now - due), Pace::longest_gap);
  return {static_cast<uint32_t>(std::lround(pace.mean_gap + (gap - pace.mean_gap) / count)), count};
}

Time last_moment_to_refresh(const Freshness& freshness) {
  return freshness.expires_at + freshness.stale_while_revalidate - 4 * freshness.delta - 2s;
}

Time warming_time(const Freshness& freshness) {
  const Duration lifetime = freshness.expires_at - freshness.stored_at;
  // A page that is never fresh would otherwise be fetched without pause.
  if (lifetime <= 0s)
    return freshness.stored_at + std::max<Duration>(freshness.stale_while_revalidate / 2, 10s);
  return freshness.expires_at - std::min(2 * freshness.delta + 1s, lifetime / 2);
}

Duration backoff_after(int failures, Random& random) {
  const Duration shortest = 500ms * (1 << std::clamp(failures - 1, 0, 4));
  return scaled(shortest, 1 + random.unit() / 4);  // 8 s and a quarter more is the 10 s ceiling
}

}  // namespace herdless::policy
