#include <gtest/gtest.h>

#include <cmath>
#include <deque>

#include "cache/flight/lookup.hpp"
#include "config/units.hpp"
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
  return routes_of(concat("jitter: 0, ttl: ", load.ttl / 1s, ", beta: ", config::format_number(beta),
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

}  // namespace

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
