// The real queue in front of a simulated origin, on a clock of its own.
#include <gmock/gmock.h>

#include <cmath>
#include <list>

#include "http/text/text.hpp"
#include "origin/admission/admission.hpp"

namespace herdless::test {

class Fairness : public testing::Test {
 protected:
  using SlotRequest = origin::SlotRequest;
  using State = origin::Admission::State;

  struct Party {
    double rate;  // requests a second
    std::function<SlotRequest()> claim;
    Duration render_time = 100ms;
    Duration joins_at = 0s;
    Duration patience = 1h;

    size_t asked = 0;
    size_t quick = 0;  // answered within half a second
    size_t shed = 0;
    Duration rendered{};
    Duration rendered_in_vain{};  // for those who gave up meanwhile
  };

  struct Call {
    Call(origin::Admission& queue, Party& its_party, Time now)
        : party(its_party), asked_at(now), ticket(queue, party.claim(), now) {}

    Party& party;
    Time asked_at;
    origin::Admission::Ticket ticket;
  };

  static constexpr Duration length = 12s;

  void run(size_t slots, const std::vector<Party*>& parties) {
    queue.emplace(origin::Settings{{{}}, slots, max_queue});
    std::list<Call> calls;
    auto oldest = calls.end();
    std::vector<Call*> settled;
    std::multimap<Time, Call*> running;
    for (Time now; now < Time() + length; now += 1ms) {
      if (now.time_since_epoch() % 250ms == 0s) queue->tick(now);
      for (Party* party : parties) {
        if (now < Time() + party->joins_at || random.unit() > party->rate / 1000) continue;
        Call& call = calls.emplace_back(*queue, *party, now);
        ++party->asked;
        call.ticket.state() == State::queued ? call.ticket.on_change([&] { settled.push_back(&call); })
                                             : settled.push_back(&call);
      }
      for (; oldest != calls.end() && now - oldest->asked_at > oldest->party.patience; ++oldest) {
        if (oldest->ticket.state() == State::queued) oldest->ticket.release(now);
      }
      if (oldest == calls.end()) oldest = calls.begin();
      for (; !running.empty() && running.begin()->first <= now; running.erase(running.begin()))
        running.begin()->second->ticket.release(now);
      for (Call* call : std::exchange(settled, {})) {
        Party& party = call->party;
        if (call->ticket.state() != State::admitted) {
          ++party.shed;
          continue;
        }
        party.quick += now - call->asked_at + party.render_time <= 500ms ? 1 : 0;
        party.rendered_in_vain +=
            now - call->asked_at + party.render_time > party.patience ? party.render_time : 0s;
        party.rendered += party.render_time;
        running.emplace(now + scaled(party.render_time, 0.8 + 0.4 * random.unit()), call);
      }
    }
  }

  std::string one_of(std::string_view kind, uint64_t count) { return concat(kind, random.bits() % count); }

  // At a third of the capacity of eight slots.
  Party visitors(uint64_t addresses = 1000) {
    return {27, [this, addresses] {
              return SlotRequest{
                  .client = one_of("v", addresses), .agent = random.bits() % 4, .family = "/page/*"};
            }};
  }

  Party crawler(const std::function<SlotRequest()>& claim) { return {800, claim, 100ms, 3s}; }

  static void expect_served(const Party& party, size_t may_be_shed = 0) {
    // A crawler that has only just begun has no record yet, so a few wait during its first half second.
    EXPECT_GE(party.quick + 14, party.asked * 99 / 100);
    EXPECT_LE(party.shed, may_be_shed);
  }

  size_t max_queue = 400;
  Random random{1};
  std::optional<origin::Admission> queue;
};

TEST_F(Fairness, NoCrawlerKeepsVisitorsFromTheOriginAndEachGetsWhatIsLeft) {
  const std::map<std::string, std::function<SlotRequest()>> crawlers{
      {"one address, the visitors' family", [] { return SlotRequest{.client = "c", .family = "/page/*"}; }},
      {"fifty addresses, the visitors' family",
       [&] { return SlotRequest{.client = one_of("c", 50), .family = "/page/*"}; }},
      {"10,000 addresses",
       [&] {
         return SlotRequest{.client = one_of("c", 10'000), .agent = random.bits(), .family = "/search?f"};
       }},
      {"10,000 addresses, the visitors' family, its own agent",
       [&] { return SlotRequest{.client = one_of("c", 10'000), .agent = 9, .family = "/page/*"}; }},
      {"10,000 addresses, endless families",
       [&] {
         return SlotRequest{.client = one_of("c", 10'000), .agent = 9, .family = one_of("/tag/", UINT64_MAX)};
       }},
      {"10,000 addresses, endless sections", [&] {
         return SlotRequest{.client = one_of("c", 10'000), .agent = 9, .family = one_of("/", UINT64_MAX)};
       }}};
  for (const auto& [name, claim] : crawlers) {
    SCOPED_TRACE(name);
    Party people = visitors();
    Party robot = crawler(claim);
    run(8, {&people, &robot});
    expect_served(people);
    EXPECT_GT(robot.rendered, scaled(8 * (length - robot.joins_at), 0.55));
    EXPECT_GT(robot.shed, 0U);
  }
}

TEST_F(Fairness, VisitorsOfAColdSectionGetPastACrawlerWhoseEveryNameIsNew) {
  Party people = visitors();
  people.joins_at = 5s;
  Party robot = crawler([&] {
    return SlotRequest{
        .client = one_of("c", 10'000), .agent = random.bits(), .family = one_of("/", UINT64_MAX)};
  });
  run(8, {&people, &robot});
  expect_served(people, 1);  // the very first is one more new name in a full queue
  EXPECT_EQ(queue->status(Time() + length).greediest_families.at(0).name, "(one-off paths)");
}

TEST_F(Fairness, AnOfficeBehindOneAddressIsNoCrawler) {
  Party office = visitors(1);
  office.rate = 13;
  Party robot =
      crawler([&] { return SlotRequest{.client = one_of("c", 10'000), .agent = 9, .family = "/page/*"}; });
  run(8, {&office, &robot});
  expect_served(office);
}

TEST_F(Fairness, ThoseWhoLookGreedierThanACrawlerAreStillServedInTheirTurn) {
  Party people{8, [&] { return SlotRequest{.client = one_of("v", 1000), .family = "/page/*"}; }};
  Party robot{90, [&] {
                return SlotRequest{
                    .client = one_of("c", 10'000), .agent = 1 + random.bits() % 200, .family = "/page/*"};
              }};
  run(8, {&people, &robot});
  EXPECT_GT(people.rendered, scaled(people.render_time, 0.6 * static_cast<double>(people.asked)));
}

TEST_F(Fairness, ALastingBacklogIsNotServedOnlyAtTheEndOfItsPatience) {
  Party robot = crawler([] { return SlotRequest{.client = "c", .family = "/page/*"}; });
  robot.rate = 150;
  robot.joins_at = 0s;
  robot.patience = 2200ms;
  run(8, {&robot});
  EXPECT_LT(robot.rendered_in_vain, scaled(robot.rendered, 0.3));
}

TEST_F(Fairness, WhenAllShareOneAddressTheFamilyStillDecides) {
  Party people = visitors(1);
  Party robot = crawler([] { return SlotRequest{.client = "v0", .family = "/search?f"}; });
  run(8, {&people, &robot});
  expect_served(people);
  const auto status = queue->status(Time() + length);
  EXPECT_EQ(status.greediest_clients.at(0).name, "v0");
  EXPECT_EQ(status.greediest_families.at(0).name, "/search?f");
}

TEST_F(Fairness, SharesAreOfRenderTimeAndNotOfRequests) {
  Party cheap{400, [&] { return SlotRequest{.client = one_of("a", 1000), .family = "/cheap"}; }, 20ms};
  Party costly{100, [&] { return SlotRequest{.client = one_of("b", 1000), .family = "/costly"}; }, 400ms};
  run(8, {&cheap, &costly});
  EXPECT_NEAR(to_seconds(cheap.rendered) / to_seconds(costly.rendered), 1, 0.25);
}

TEST_F(Fairness, LongPollsOfAnyNumberOfFamiliesLeaveSlotsForALogin) {
  for (const uint64_t families : {1U, 3U}) {
    Party polls{500,
                [&] {
                  return SlotRequest{origin::Lane::pass, "a", 0, "", one_of("/api/poll", families)};
                },
                25s};
    Party logins{5, [] { return SlotRequest{origin::Lane::pass, "a", 0, "", "/api/login"}; }, 100ms, 500ms};
    run(64, {&polls, &logins});
    expect_served(logins);
  }
}

TEST_F(Fairness, AFloodOfQuickAnswersDoesNotLetALoneCrawlerHideAmongVisitors) {
  Party lone = crawler([] { return SlotRequest{.client = "c", .family = "/page/*"}; });
  Party spread = crawler([&] { return SlotRequest{.client = one_of("s", 10'000), .family = "/search?f"}; });
  Party errors{200, [&] { return SlotRequest{.client = one_of("e", 1000), .family = "/broken/*"}; }, 5ms};
  Party posts{15, [&] { return SlotRequest{origin::Lane::pass, one_of("p", 1000), 0, "", "/"}; }};
  Party people = visitors();
  people.rate = 8;  // most of their pages are stored
  lone.joins_at = spread.joins_at = 0s;
  max_queue = 8000;
  run(8, {&lone, &spread, &errors, &posts, &people});
  EXPECT_GE(people.quick + 2, people.asked);
}

TEST_F(Fairness, WhatALoneCrawlerUsesIsNotHeldAgainstTheVisitorsOfItsSection) {
  Party lone = crawler([] { return SlotRequest{.client = "c", .family = "/page/*"}; });
  Party spread = crawler([&] { return SlotRequest{.client = one_of("s", 10'000), .family = "/search?f"}; });
  Party errors{200, [&] { return SlotRequest{.client = one_of("e", 1000), .family = "/broken/*"}; }, 5ms};
  Party people = visitors();
  people.rate = 15;
  // The section has had every slot when the other crawler comes.
  lone.joins_at = 0s;
  max_queue = 8000;
  run(8, {&lone, &spread, &errors, &people});
  expect_served(people);
}

TEST_F(Fairness, HerdsAndUrgentRefreshesGoFirstEvenInTheGreediestFamily) {
  Party robot = crawler([&] { return SlotRequest{.client = one_of("c", 10'000), .family = "/page/*"}; });
  Party herds{3, [] { return SlotRequest{.client = "v", .family = "/page/*", .waiters = 20}; }};
  Party refreshes{
      3, [] { return SlotRequest{.client = "w", .family = "/page/*", .waiters = 0, .urgent_from = Time()}; }};
  run(8, {&robot, &herds, &refreshes});
  expect_served(herds);
  expect_served(refreshes);
}

TEST_F(Fairness, ARouteKeepsToItsPartAndItsBacklogHoldsUpNoOther) {
  Party exports{300, [] { return SlotRequest{.route = "exports", .family = "/export", .route_limit = 2}; }};
  Party people = visitors();
  run(8, {&exports, &people});
  expect_served(people);
  EXPECT_NEAR(to_seconds(exports.rendered), 2 * to_seconds(length), 1);
}

TEST(Ledger, ItsMemoryIsBoundedAndKeepsTheGreediest) {
  origin::Ledger ledger;
  Time now;
  for (size_t i = 0; i < 30'000; ++i) {
    auto accounts = ledger.enqueue(
        {.client = i % 100 == 0 ? "greedy" : concat(i), .agent = i, .family = concat('/', i)}, now);
    ledger.leave_queue(accounts, false);
    ledger.start(accounts, now);
    ledger.finish(accounts, now, now + 2ms);
    now += 2ms;
  }
  EXPECT_LE(ledger.families().size(), 2048U);
  EXPECT_LE(ledger.greediest_clients(5000, now).size(), 2048U);
  EXPECT_EQ(ledger.greediest_clients(1, now).at(0).name, "greedy");
}

}  // namespace herdless::test
