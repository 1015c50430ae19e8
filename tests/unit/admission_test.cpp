#include "origin/admission/admission.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <deque>

#include "observe/log.hpp"

namespace herdless::test {

using origin::Lane;
using Ticket = origin::Admission::Ticket;
using Admitted = origin::Admission::State;
using HealthEvent = origin::Health::Event;

class AdmissionTest : public testing::Test {
 protected:
  AdmissionTest() {
    observe::redirect_log([](std::string_view) {});
  }
  ~AdmissionTest() override { observe::redirect_log(nullptr); }

  void start(size_t limit, size_t queue = 100, size_t replicas = 1) {
    admission.emplace(origin::Settings{std::vector<origin::Endpoint>(replicas), limit, queue});
  }
  Ticket& ask(Lane lane = Lane::fill, size_t waiters = 1) {
    return tickets.emplace_back(*admission, origin::SlotRequest{.lane = lane, .waiters = waiters}, now);
  }
  size_t active() { return admission->status(now).active; }

  // Releases what is admitted, one at a time, and gives the order by arrival.
  std::vector<size_t> drain() {
    std::vector<size_t> order;
    for (size_t i = 0; i < tickets.size(); ++i) {
      if (tickets[i].state() != Admitted::admitted) continue;
      order.push_back(i);
      tickets[i].release(now);
      i = SIZE_MAX;
    }
    return order;
  }

  void fail_to_connect(int times) {
    for (int i = 0; i < times; ++i) {
      ask().report(HealthEvent::unreachable, now);
      tickets.back().release(now);
    }
  }

  std::optional<origin::Admission> admission;
  std::deque<Ticket> tickets;
  Time now;
};

TEST_F(AdmissionTest, MostWaitersGoFirstAndBackgroundWorkLast) {
  start(1);
  for (const size_t waiters : {1U, 0U, 1U, 5U, 0U, 2U}) ask(Lane::fill, waiters);
  tickets[4].set_waiters(9);
  EXPECT_THAT(drain(), testing::ElementsAre(0, 4, 3, 5, 2, 1));
}

TEST_F(AdmissionTest, NeitherAQuietPageNorBackgroundWorkStarves) {
  start(1);
  ask();
  ask(Lane::fill, 0);
  ask(Lane::fill, 1);
  for (int i = 0; i < 10; ++i) ask(Lane::fill, 100);
  now += 3s;
  EXPECT_THAT(drain(), testing::ElementsAre(0, 3, 4, 1, 5, 6, 7, 2, 8, 9, 10, 11, 12));
}

TEST_F(AdmissionTest, NeitherKindOfTrafficTakesEverySlot) {
  for (const auto& [greedy, other] : {std::pair(Lane::fill, Lane::pass), std::pair(Lane::pass, Lane::fill)}) {
    start(8);
    for (int i = 0; i < 20; ++i) ask(greedy);
    EXPECT_EQ(ask(other).state(), Admitted::admitted);
    EXPECT_EQ(active(), 8U);
    tickets.clear();
  }
}

TEST_F(AdmissionTest, TheReserveIsLentWhileSlotsComeFreeQuicklyOrNobodyElseComesButNeverForLong) {
  for (const auto& [hold, others_came, lent] :
       {std::tuple(Duration(10ms), true, true), {5s, true, false}, {5s, false, true}, {25s, false, false}}) {
    tickets.clear();
    start(8);
    if (others_came) ask(Lane::pass).release(now);
    Ticket& first = ask();
    for (int i = 0; i < 20; ++i) ask();
    EXPECT_EQ(active(), 7U);
    now += hold;
    first.release(now);
    EXPECT_EQ(active(), lent ? 8U : 7U) << to_seconds(hold);
  }
}

TEST_F(AdmissionTest, SeveralSlowFamiliesLeaveTheLastSlotToAQuickOne) {
  start(16);
  const auto request_for = [&](const std::string& family) -> Ticket& {
    return tickets.emplace_back(*admission, origin::SlotRequest{.lane = Lane::pass, .family = family}, now);
  };
  for (int i = 0; i < 2; ++i) request_for("/quick").release(now);
  for (const char* family : {"/a", "/b", "/c", "/d"}) {
    for (int i = 0; i < 20; ++i) request_for(family);
  }
  EXPECT_EQ(active(), 15U);
  EXPECT_EQ(request_for("/quick").state(), Admitted::admitted);
}

TEST_F(AdmissionTest, LargeUploadsLeaveRoomForOtherPasses) {
  start(8);
  for (int i = 0; i < 20; ++i) ask(Lane::upload);
  EXPECT_EQ(active(), 4U);
  EXPECT_EQ(ask(Lane::pass).state(), Admitted::admitted);
}

TEST_F(AdmissionTest, AFullQueueShedsBackgroundWorkAndThenItsLongestLine) {
  start(1, 3);
  for (const size_t waiters : {1U, 0U, 1U, 1U, 1U}) ask(Lane::fill, waiters);
  EXPECT_EQ(tickets[1].state(), Admitted::shed);
  EXPECT_EQ(ask().state(), Admitted::shed);
  EXPECT_EQ(ask(Lane::pass).state(), Admitted::queued);
  EXPECT_EQ(tickets[4].state(), Admitted::shed);
}

TEST_F(AdmissionTest, TheReplicaWithFewestOutstandingIsChosen) {
  start(64, 100, 3);
  for (size_t i = 0; i < 6; ++i) EXPECT_EQ(ask().replica(), i % 3);
  tickets[1].release(now);
  tickets[4].release(now);
  EXPECT_EQ(ask().replica(), 1U);
  EXPECT_EQ(ask().replica(), 1U);
}

TEST_F(AdmissionTest, ADownOriginIsProbedByOneRequestAndThenRampedUp) {
  start(64);
  fail_to_connect(3);
  EXPECT_EQ(ask().state(), Admitted::origin_down);
  now += 500ms;
  Ticket& probe = ask();
  EXPECT_EQ(ask().state(), Admitted::origin_down);
  probe.report(HealthEvent::connected, now);
  for (int i = 0; i < 50; ++i) ask();
  for (const size_t expected : {1U, 2U, 4U, 8U}) {
    ASSERT_EQ(active(), expected);
    std::vector<Ticket*> round;
    for (Ticket& ticket : tickets) {
      if (ticket.state() == Admitted::admitted) round.push_back(&ticket);
    }
    for (Ticket* ticket : round) ticket->report(HealthEvent::answered, now), ticket->release(now);
  }
}

TEST_F(AdmissionTest, OneSlowRequestDoesNotHoldUpARecoveredOrigin) {
  start(64);
  fail_to_connect(3);
  now += 500ms;
  ask().report(HealthEvent::connected, now);
  for (int i = 0; i < 50; ++i) ask();
  admission->tick(now + 1s);
  EXPECT_EQ(active(), 5U);
}

namespace {

// An endless backlog on an origin that shares `capacity` processors, and loses 2% for each render beyond
// them. Gives the share of its capacity that was used in the last three quarters of the run.
double use_of_capacity(double capacity, const std::function<double(Random&, size_t)>& cost_of) {
  constexpr size_t renders = 12'000;
  Random random(1);
  origin::AutoLimit limit;
  std::multimap<double, double> running;  // the progress at which each ends, and when it began
  double now = 0;
  double progress = 0;
  double measured_time = 0;
  double measured_work = 0;
  for (size_t i = 0; i < renders; ++i) {
    while (running.size() < limit.limit()) running.emplace(progress + cost_of(random, i), now);
    const auto count = static_cast<double>(running.size());
    const double speed = std::min(1.0, capacity / count) / (1 + 0.02 * std::max(0.0, count - capacity));
    const double step = (running.begin()->first - progress) / speed;
    now += step;
    progress = running.begin()->first;
    if (i >= renders / 4) measured_time += step, measured_work += step * speed * count;
    limit.add({scaled(1s, now - running.begin()->second), false, running.size(), true});
    running.erase(running.begin());
  }
  return measured_work / measured_time / capacity;
}

}  // namespace

TEST(AutoLimit, FindsTheCapacityWhateverTheMixOfPages) {
  const std::map<std::string, std::function<double(Random&, size_t)>> mixes{
      {"uniform", [](Random& random, size_t) { return 0.09 + 0.02 * random.unit(); }},
      {"a fifth are 200 times slower",
       [](Random& random, size_t) { return (random.unit() < 0.2 ? 2 : 0.01) * (0.9 + 0.2 * random.unit()); }},
      {"5 ms to 3 s", [](Random& random, size_t) { return 0.005 * std::pow(600, random.unit()); }},
      {"slow pages take over",
       [](Random& random, size_t i) { return (i < 6000 ? 0.01 : 1) * (0.9 + 0.2 * random.unit()); }},
  };
  for (const auto& [name, cost] : mixes) {
    // With no two pages alike, a comparison of latencies is at its noisiest.
    const double least = name == "5 ms to 3 s" ? 0.7 : 0.8;
    for (const double capacity : {2, 8, 48})
      EXPECT_GT(use_of_capacity(capacity, cost), least) << name << ", " << capacity;
  }
}

TEST(AutoLimit, FallsOnErrorsAndHoldsStillWithoutDemand) {
  origin::AutoLimit limit;
  const size_t initial = limit.limit();
  for (int i = 0; i < 1000; ++i) limit.add({1s, false, 1, false});
  EXPECT_EQ(limit.limit(), initial);
  for (int i = 0; i < 3000; ++i) limit.add({1s, limit.limit() > 3, limit.limit(), true});
  EXPECT_LE(limit.limit(), 5U);
}

// So brisk that slots are taken without the lock.
TEST_F(AdmissionTest, ThousandsOfQuickRequestsASecondKeepTheLimitAndNobodyIsForgotten) {
  start(8);
  Random random(1);
  for (int round = 0; round < 20; ++round) {
    for (int tick = 0; tick < 3; ++tick) {
      for (int i = 0; i < 1000; ++i) ask().release(now += 250us, {{100us, false}}), tickets.pop_back();
      admission->tick(now);
    }
    const size_t burst = 1 + random.bits() % 30;
    for (size_t i = 0; i < burst; ++i) ask();
    const auto admitted = static_cast<size_t>(
        std::ranges::count(tickets, Admitted::admitted, [](const Ticket& each) { return each.state(); }));
    EXPECT_EQ(admitted, std::min<size_t>(burst, 8));
    EXPECT_EQ(active(), admitted);
    EXPECT_EQ(drain().size(), burst);
    EXPECT_EQ(active(), 0U);
    tickets.clear();
  }
  for (int i = 0; i < 1000; ++i) ask().release(now += 250us), tickets.pop_back();
  admission->tick(now);
  fail_to_connect(5);
  EXPECT_EQ(ask().state(), Admitted::origin_down);
}

TEST_F(AdmissionTest, AFamilyThatTurnsSlowAmidBriskTrafficLeavesTheReserve) {
  start(16);
  const auto visit = [&](const std::string& family) {
    Ticket ticket(*admission, {.lane = Lane::pass, .family = family}, now);
    const bool was_admitted = ticket.state() == Admitted::admitted;
    ticket.release(now += 250us, {{250us, false}});
    return was_admitted;
  };
  for (int i = 0; i < 100; ++i) visit("/api");
  for (int tick = 0; tick < 24; ++tick) {
    // So many that the requests which the queue samples are all among these.
    for (int i = 0; i < 1007; ++i) ASSERT_TRUE(visit("/fast")) << tick;
    admission->tick(now);
    tickets.emplace_back(*admission, origin::SlotRequest{.lane = Lane::pass, .family = "/api"}, now);
  }
  EXPECT_EQ(active(), 14U);
}

}  // namespace herdless::test
