#include <gtest/gtest.h>

#include <cmath>
#include <deque>

#include "config/config.hpp"
#include "policy/freshness.hpp"

// One page under Poisson arrivals, on a simulated clock. Expiry and early refresh are the real policy's.
namespace herdless::test {
namespace {

struct Workload {
  double rate = 10;
  Duration delta = 3s;
  Duration ttl = 60s;
  Duration length = 200'000s;
};

struct Measured {
  double renders_per_stampede;
  double lead_seconds;  // from a stampede's first render to the expiry
  double waiting_percent;
  double renders_per_ttl;
};

Measured simulate(double beta, bool single_flight, double early_window = 1, const Workload& load = {}) {
  policy::Route route = config::defaults().routes.back();
  route.beta = beta;
  route.early_window = early_window;
  route.jitter = 0;
  Random random(2015);
  const auto store = [&](Time at) {
    return policy::start_freshness({load.ttl}, route, at, load.delta, random);
  };

  policy::Freshness copy = store(Time());
  std::deque<Time> render_ends;
  double requests = 0;
  double waited = 0;
  double renders = 0;
  double stampedes = 0;
  double lead = 0;
  for (Time now; now < Time(load.length); now += scaled(1s, -std::log(random.unit()) / load.rate)) {
    for (; !render_ends.empty() && render_ends.front() <= now; render_ends.pop_front())
      copy = store(render_ends.front());
    ++requests;
    const bool fresh = copy.is_fresh(now);
    if (!fresh) ++waited;
    if (fresh && !policy::should_refresh_early(copy, route, now, random)) continue;
    if (render_ends.empty()) {
      ++stampedes;
      lead += std::max(0.0, to_seconds(copy.time_left(now)));
    } else if (single_flight) {
      continue;
    }
    ++renders;
    render_ends.push_back(now + load.delta);
  }
  return {renders / stampedes, lead / stampedes, 100 * waited / requests,
          renders / static_cast<double>(load.length / load.ttl)};
}

// The margins are about four standard errors for some 3,000 stampedes, plus the references' rounding.
void expect_row(const Measured& measured, double renders, double lead, double waiting) {
  EXPECT_NEAR(measured.renders_per_stampede, renders, 0.05 * renders);
  EXPECT_NEAR(measured.lead_seconds, lead, 0.025 * lead);
  EXPECT_NEAR(measured.waiting_percent, waiting, 0.12);
}

}  // namespace

TEST(XFetch, PlainTtlStampedes) {
  expect_row(simulate(0, false), 31, 0, 4.7);
}
TEST(XFetch, SingleFlightRendersOnceButRequestsWait) {
  expect_row(simulate(0, true), 1, 0, 4.9);
}

TEST(XFetch, AloneItShrinksTheStampedeAsBetaGrows) {
  expect_row(simulate(1, false), 2.7, 12.0, 0);
  expect_row(simulate(1.5, false), 1.95, 19.6, 0);
  expect_row(simulate(2, false), 1.65, 28.0, 0);
}

TEST(XFetch, WithSingleFlightItRendersOnceAndNobodyWaits) {
  expect_row(simulate(1, true), 1, 12.0, 0);
}

TEST(XFetch, TheEarlyWindowKeepsAVeryBusyPageFromRefreshingWithoutPause) {
  const Workload busy{1000, 1s, 5s, 1000s};
  EXPECT_NEAR(simulate(1, true, 1.0, busy).renders_per_ttl, 4.4, 0.1);
  EXPECT_NEAR(simulate(1, true, 0.5, busy).renders_per_ttl, 1.4, 0.05);
}

}  // namespace herdless::test
