#include "policy/freshness.hpp"

#include <algorithm>
#include <cmath>

namespace herdless::policy {

Freshness start_freshness(const Lifetime& lifetime, const Route& route, Time last_byte, Duration delta,
                          Random& random) {
  Duration fresh = lifetime.fresh;
  if (fresh > 0s) fresh -= scaled(fresh, route.jitter * random.unit());
  return {last_byte,
          last_byte + fresh,
          lifetime.age,
          delta,
          lifetime.stale_while_revalidate,
          lifetime.stale_if_error};
}

Freshness capped(Freshness freshness, const Route& route) {
  if (!route.max_ttl || freshness.expires_at <= freshness.stored_at + *route.max_ttl) return freshness;
  freshness.expires_at = freshness.stored_at + *route.max_ttl;
  freshness.stale_while_revalidate = route.stale_while_revalidate
                                         ? freshness.stale_while_revalidate
                                         : std::min(freshness.stale_while_revalidate, *route.max_ttl);
  return freshness;
}

bool should_refresh_early(const Freshness& freshness, const Route& route, Time now, Random& random) {
  const double left = to_seconds(freshness.time_left(now));
  if (route.beta <= 0 || left > route.early_window * to_seconds(freshness.expires_at - freshness.stored_at)) {
    return false;
  }
  return -to_seconds(freshness.delta) * route.beta * std::log(random.unit()) >= left;
}

Time last_moment_to_refresh(const Freshness& freshness) {
  return freshness.expires_at + freshness.stale_while_revalidate - 4 * freshness.delta - 2s;
}

Time warming_time(const Freshness& freshness) {
  const Duration lifetime = freshness.expires_at - freshness.stored_at;
  // One that is never fresh would otherwise be fetched without pause.
  if (lifetime <= 0s)
    return freshness.stored_at + std::max<Duration>(freshness.stale_while_revalidate / 2, 10s);
  return freshness.expires_at - std::min(2 * freshness.delta + 1s, lifetime / 2);
}

Duration backoff_after(int failures, Random& random) {
  const Duration shortest = 500ms * (1 << std::clamp(failures - 1, 0, 4));
  return scaled(shortest, 1 + random.unit() / 4);  // 8 s and a quarter more is the 10 s ceiling
}

}  // namespace herdless::policy
