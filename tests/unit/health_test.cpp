#include <gmock/gmock.h>

#include "observe/log.hpp"
#include "origin/health.hpp"

namespace herdless::test {

class HealthTest : public testing::Test {
 protected:
  using Event = origin::Health::Event;

  struct Call {
    size_t family;
    bool fails;
    Duration time;
  };

  HealthTest() {
    observe::redirect_log([](std::string_view) {});
  }
  ~HealthTest() override { observe::redirect_log(nullptr); }

  // Twenty seconds of 400 requests a second on four replicas. Gives the time that each spent taken out.
  std::vector<Duration> run(const std::function<Call(size_t replica)>& next_call) {
    origin::Health health{std::vector<origin::Endpoint>(4)};
    std::multimap<Time, std::pair<size_t, Call>> running;
    std::vector<Duration> time_out(4);
    for (now = Time(); now < Time() + 20s; now += 2500us) {
      for (; !running.empty() && running.begin()->first <= now; running.erase(running.begin())) {
        const auto& [replica, call] = running.begin()->second;
        health.report(replica, call.fails ? Event::failed : Event::answered, call.family, now);
        health.release(replica);
      }
      if (const auto replica = health.choose(now)) {
        const Call call = next_call(*replica);
        running.emplace(now + call.time, std::pair(*replica, call));
      }
      for (size_t i = 0; i < 4; ++i) time_out[i] += health.replicas()[i].down ? 2500us : 0s;
    }
    return time_out;
  }

  Random random{1};
  Time now;
};

TEST_F(HealthTest, PagesThatFailOnEveryReplicaTakeNoneOut) {
  const std::map<std::string, std::function<size_t(bool)>> families{
      {"one broken family", [](bool broken) { return broken ? 1 : 2; }},
      {"part of one family", [](bool) { return 1; }},
      {"every URL a family", [&](bool) { return random.bits(); }}};
  for (const auto& each : families) {
    for (const Duration breaks_at : {0s, 5s}) {
      const auto time_out = run([&](size_t) {
        const bool is_broken = random.unit() < 0.75;
        const bool fails = is_broken && now >= Time() + breaks_at;
        return Call{each.second(is_broken), fails, fails ? 1ms : scaled(200ms, random.unit())};
      });
      // At the moment that it breaks, the first to meet it may be doubted until its probe.
      EXPECT_THAT(time_out, testing::Each(testing::Le(breaks_at == 0s ? 0s : 1s))) << each.first;
    }
  }
}

TEST_F(HealthTest, ReplicasThatFailWhereTheOthersSucceedAreTakenOut) {
  for (const size_t broken : {1U, 3U}) {
    for (const uint64_t families : {uint64_t{1}, uint64_t{20}, UINT64_MAX}) {
      const auto time_out = run([&](size_t replica) {
        const bool fails = replica < broken && now > Time() + 1s;
        return Call{random.bits() % families, fails, fails ? 1ms : 50ms};
      });
      for (size_t i = 0; i < 4; ++i) {
        EXPECT_TRUE(i < broken ? time_out[i] > 17s : time_out[i] == 0s)
            << i << " of " << broken << ", " << families << ": " << to_seconds(time_out[i]);
      }
    }
  }
}

TEST_F(HealthTest, ALoneOriginIsProbedEveryFifthOfASecondEvenWhileProbesHang) {
  for (const bool hangs : {false, true}) {
    origin::Health health{std::vector<origin::Endpoint>(1)};
    for (int i = 0; i < 3; ++i) health.report(0, Event::unreachable, 0, now);
    size_t probes = 0;
    for (const Time end = now + 8s; now < end; now += 10ms) {
      if (!health.choose(now + 10ms)) continue;
      ++probes;
      if (!hangs) health.report(0, Event::unreachable, 0, now + 10ms), health.release(0);
    }
    EXPECT_EQ(probes, 40U);
  }
}

}  // namespace herdless::test
