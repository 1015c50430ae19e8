#include <gtest/gtest.h>

#include <cmath>
#include <deque>

#include "cache/flight/lookup.hpp"
#include "config/settings/units.hpp"
#include "support/samples.hpp"

// One page under Poisson arrivals, on a simulated clock.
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

// The page, as its visitors and its origin meet it.
struct Model {
  struct Visit {
    bool waits;
    bool renders;
    Duration time_left;
  };

  virtual ~Model() = default;
  virtual Visit visit(Time now) = 0;
  virtual void finish_oldest_render(Time now) = 0;

  Workload load;
  Random random{2015};
};

policy::Routes routes_for(double beta, std::string_view early_window, const Workload& load) {
  return routes_of(concat("jitter: 0, ttl: ", load.ttl / 1s,
                          ", beta: ", beta == policy::Route::auto_beta ? "auto" : config::format_number(beta),
                          ", early_window: ", early_window));
}

// The paper's setting: the real expiry and early refresh, and every request that draws one renders.
class WithoutFlights final : public Model {
 public:
  explicit WithoutFlights(double beta) : route_(routes_for(beta, "100%", load).back()) {}

  Visit visit(Time now) override {
    const bool is_fresh = copy_.is_fresh(now);
    return {!is_fresh, !is_fresh || policy::should_refresh_early(copy_, route_, now, random),
            copy_.time_left(now)};
  }
  void finish_oldest_render(Time now) override {
    copy_ = policy::start_freshness({load.ttl}, route_, now, load.delta, random);
  }

 private:
  policy::Route route_;
  policy::Freshness copy_;
};

// The real store and flights: a render is a fill that a lookup has started.
class WithFlights final : public Model {
 public:
  explicit WithFlights(double beta, std::string_view early_window = "100%", const Workload& its_load = {})
      : routes_(routes_for(beta, early_window, its_load)) {
    load = its_load;
  }

  Visit visit(Time now) override {
    cache::Hint hint;
    cache::Lookup lookup = cache::look_up(store_, sample_.request, hint, now, random);
    if (lookup.fill) {
      lookup.fill->queue();
      fills_.emplace_back(std::move(*lookup.fill)).begin();
    }
    // Whatever is not served or parked would go to the origin alone.
    EXPECT_TRUE(lookup.action == cache::Lookup::Action::serve || lookup.reader);
    return {lookup.reader.has_value(), lookup.fill.has_value(),
            lookup.entry ? lookup.entry->freshness.time_left(now) : 0s};
  }
  void finish_oldest_render(Time now) override {
    cache::Arrival arrival{answer_of(200, {}), 1, now - load.delta, now, new_year};
    fills_.front().take_head(arrival, random);
    fills_.front().append("x", true, now, random);
    fills_.pop_front();
  }

 private:
  policy::Routes routes_;
  Sample sample_{routes_, "/"};
  cache::Store store_{config::defaults().cache};
  std::deque<cache::Fill> fills_;
};

Measured simulate(Model&& page) {
  const Workload& load = page.load;
  std::deque<Time> render_ends;
  double requests = 0;
  double waited = 0;
  double renders = 0;
  double stampedes = 0;
  double lead = 0;
  for (Time now; now < Time(load.length); now += scaled(1s, -std::log(page.random.unit()) / load.rate)) {
    for (; !render_ends.empty() && render_ends.front() <= now; render_ends.pop_front())
      page.finish_oldest_render(render_ends.front());
    const Model::Visit visit = page.visit(now);
    ++requests;
    waited += visit.waits ? 1 : 0;
    if (!visit.renders) continue;
    if (render_ends.empty()) {
      ++stampedes;
      lead += std::max(0.0, to_seconds(visit.time_left));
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

struct Expiries {
  double share_with_waits;
  double renders_per_ttl;
};

// Through the real policy, with renders that vary by 20%. `next_request` gives the first after a moment. Only
// those that can start a refresh are played, so that a thousand a second cost no more than one.
Expiries under_auto(Duration delta, const std::function<Time(Time, Random&)>& next_request) {
  constexpr int cycles = 4000;
  const policy::Route route = routes_for(policy::Route::auto_beta, "50%", {}).back();
  Random random(1);
  policy::Freshness copy = policy::start_freshness({60s}, route, Time(), delta, random);
  policy::Pace pace;
  double waits = 0;
  for (int cycle = 0; cycle < cycles; ++cycle) {
    Time due = copy.stored_at;
    for (Duration step = 32s; step > 100us; step /= 2)
      due += policy::should_refresh_early(copy, route, due + step, random, pace) ? 0s : step;
    const Time start = next_request(due + 1ms, random);
    const Duration render = scaled(delta, 0.8 + 0.4 * random.unit());
    waits += start >= copy.expires_at || next_request(copy.expires_at, random) < start + render ? 1 : 0;
    pace = policy::pace_after(pace, copy, route, start);
    copy = policy::start_freshness({60s}, route, start + render, render, random);
  }
  return {waits / cycles, cycles / (to_seconds(copy.stored_at - Time()) / 60)};
}

Time after_a_gap(Time now, double rate, Random& random) {
  return now + scaled(1s, -std::log(random.unit()) / rate);
}

}  // namespace

TEST(AutoBeta, FewExpiriesMakeAnyoneWaitAndFewRendersAreAdded) {
  for (const double rate : {0.3, 1.0, 10.0, 100.0, 1000.0}) {
    for (const Duration delta : {50ms, 200ms, 1000ms, 3000ms}) {
      const Expiries measured =
          under_auto(delta, [&](Time now, Random& random) { return after_a_gap(now, rate, random); });
      RecordProperty(concat(config::format_number(rate), '_', delta / 1ms),
                     concat(config::format_number(measured.share_with_waits), ' ',
                            config::format_number(measured.renders_per_ttl)));
      EXPECT_LE(measured.share_with_waits, 0.02) << rate << ' ' << delta / 1ms;
      EXPECT_LE(measured.renders_per_ttl, rate >= 1 ? 1.1 : 1.35) << rate << ' ' << delta / 1ms;
    }
  }
}

// Bursts of 2 s at 50 requests a second, which come at random, every 10 s on average.
TEST(AutoBeta, InBurstsItGoesByThePausesAndNotByTheMeanRate) {
  const Expiries measured = under_auto(1s, [](Time now, Random& random) {
    return after_a_gap(now, random.unit() < 0.2 ? 50 : 1.0 / 8, random);
  });
  RecordProperty("bursts", concat(config::format_number(measured.share_with_waits), ' ',
                                  config::format_number(measured.renders_per_ttl)));
  EXPECT_LE(measured.share_with_waits, 0.05);
  EXPECT_LE(measured.renders_per_ttl, 1.7);
}

TEST(AutoBeta, APageKeepsItsPaceFromOneCopyToTheNext) {
  const Measured measured = simulate(WithFlights(policy::Route::auto_beta, "50%", {2, 1s, 60s, 30'000s}));
  EXPECT_LT(measured.waiting_percent, 0.05);
  EXPECT_NEAR(measured.renders_per_ttl, 1.04, 0.02);
}

TEST(XFetch, PlainTtlStampedes) {
  expect_row(simulate(WithoutFlights(0)), 31, 0, 4.7);
}
TEST(XFetch, SingleFlightRendersOnceButRequestsWait) {
  expect_row(simulate(WithFlights(0)), 1, 0, 4.9);
}

TEST(XFetch, AloneItShrinksTheStampedeAsBetaGrows) {
  expect_row(simulate(WithoutFlights(1)), 2.7, 12.0, 0);
  expect_row(simulate(WithoutFlights(1.5)), 1.95, 19.6, 0);
  expect_row(simulate(WithoutFlights(2)), 1.65, 28.0, 0);
}

TEST(XFetch, WithSingleFlightItRendersOnceAndNobodyWaits) {
  expect_row(simulate(WithFlights(1)), 1, 12.0, 0);
}

TEST(XFetch, TheEarlyWindowKeepsAVeryBusyPageFromRefreshingWithoutPause) {
  const Workload busy{1000, 1s, 5s, 1000s};
  EXPECT_NEAR(simulate(WithFlights(1, "100%", busy)).renders_per_ttl, 4.4, 0.1);
  EXPECT_NEAR(simulate(WithFlights(1, "50%", busy)).renders_per_ttl, 1.4, 0.05);
}

}  // namespace herdless::test
