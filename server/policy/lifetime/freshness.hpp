#pragma once

#include "policy/lifetime/lifetime.hpp"

namespace herdless::policy {

// A lifetime placed on the monotonic clock.
struct Freshness {
  Time stored_at;
  Time expires_at;
  Duration initial_age{};
  Duration delta{};  // how long the render took
  Duration stale_while_revalidate{};
  Duration stale_if_error{};

  bool operator==(const Freshness&) const = default;

  Time fetch_began() const { return stored_at - delta; }
  Duration age(Time now) const { return initial_age + std::max(now - stored_at, Duration(0)); }
  // Another thread may have stored it after this one read the clock.
  Duration time_left(Time now) const { return expires_at - std::max(now, stored_at); }
  bool is_fresh(Time now) const { return time_left(now) > 0s; }
  bool serves_while_revalidating(Time now) const { return time_left(now) + stale_while_revalidate > 0s; }
  bool serves_on_error(Time now) const {
    return time_left(now) + stale_if_error > 0s || serves_while_revalidating(now);
  }
  // After its stale windows, a copy is kept for an hour, because revalidating it may save a render.
  Time worthless_from() const {
    return std::max(stored_at, expires_at + std::max(stale_while_revalidate, stale_if_error)) + 1h;
  }
  bool is_worthless(Time now) const { return now > worthless_from(); }
};

// The mean time between requests for a page, for `beta: auto`. Each refresh gives one sample: the time from
// when it was due until a request started it. Hits therefore need not count anything.
struct Pace {
  static constexpr uint32_t most_samples = 32;
  static constexpr uint32_t longest_gap = (1U << 26U) - 1;

  uint32_t mean_gap : 26 = 0;  // in milliseconds
  uint32_t samples : 6 = 0;
};

// Starts a lifetime at the last body byte, shortened by the route's jitter.
Freshness start_freshness(const Lifetime& lifetime, const Route& route, Time last_byte, Duration delta,
                          Random& random);

// Applies `max_ttl` to a page that was stored before its route had that value.
Freshness capped(Freshness freshness, const Route& route);

// XFetch (Vattani, Chierichetti and Lowenstein, VLDB 2015): whether this hit starts a refresh.
bool should_refresh_early(const Freshness& freshness, const Route& route, Time now, Random& random,
                          Pace pace = {});
// Adds the sample of a refresh that a request starts now.
Pace pace_after(Pace pace, const Freshness& freshness, const Route& route, Time now);

// After this time a refresh is urgent: any later, and requests would have to wait for it.
Time last_moment_to_refresh(const Freshness& freshness);

// When a page that is kept warm is fetched again.
Time warming_time(const Freshness& freshness);

// The pause before the next try, after this many failures in a row.
Duration backoff_after(int failures, Random& random);

// Without a stale copy, backing off is an outage for visitors, so it begins only after this many failures.
constexpr int failures_before_refusing = 3;

}  // namespace herdless::policy
