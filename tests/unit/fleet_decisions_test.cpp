#include <gmock/gmock.h>

#include "support/samples.hpp"
#include "tier/fleet/offer.hpp"

namespace herdless::test {

// One node's relay, to which the test gives Redis's replies.
class PurgeRelayTest : public testing::Test {
 protected:
  using Overtaken = cache::Overtaken;
  using Scope = cache::Purge::Scope;

  void start(const std::string& bookmark = "") {
    relay.reset();
    store.purges().set_bookmark(bookmark);
    relay.emplace(store.purges(), purger, "own", [this] { return now; });
  }
  void hear(const std::string& epoch, uint64_t last, uint64_t forgotten = 0) {
    relay->take_summary({{epoch, last}, redis_time, forgotten, redis_time});
  }
  void hear_item(uint64_t number, const std::string& purge, int64_t seconds_ago = 0) {
    relay->take_item(number, concat(redis_time - 1000 * seconds_ago, " 1 other-p", number, ' ', purge));
  }
  Overtaken in_redis(const std::string& stamp, std::string_view key = page) const {
    return relay->since(fleet::PurgeRelay::Position::from_stamp(stamp), {key});
  }
  Overtaken in_memory(Duration fetch_began_ago) {
    return store.purges().effect_on({page}, 0, now - fetch_began_ago).strength;
  }

  static constexpr std::string_view page = "http://a.test/";
  static constexpr int64_t redis_time = 1'700'000'000'000;
  Time now{1000h};
  cache::Store store{{size_t{32} << 20U, size_t{1} << 20U, 8, 100}};
  cache::Purger purger{store, [](bool) {}};
  std::optional<fleet::PurgeRelay> relay;
};

TEST_F(PurgeRelayTest, APurgeCoversOnlyTheSharedPagesThatItMatchesAndThatAreOlder) {
  start();
  hear("e", 1);
  hear_item(1, concat("0 0 ", page));
  EXPECT_EQ(in_redis("e 0"), Overtaken::hard);
  EXPECT_EQ(in_redis("e 1"), Overtaken::no);
  EXPECT_EQ(in_redis("e 0", "http://a.test/other"), Overtaken::no);
}

TEST_F(PurgeRelayTest, APurgeThatArrivesLateSparesWhatWasRenderedSince) {
  start();
  hear("e", 1);
  hear_item(1, concat("0 0 ", page), 60);
  EXPECT_EQ(in_memory(2min), Overtaken::hard);
  EXPECT_EQ(in_memory(30s), Overtaken::no);
}

TEST_F(PurgeRelayTest, PurgesBeforeTheBookmarkCoverOnlyPagesInRedis) {
  start("e 5");
  hear("e", 5, 2);
  hear_item(5, concat("0 0 ", page));
  EXPECT_EQ(in_memory(1h), Overtaken::no);
  EXPECT_EQ(in_redis("e 4"), Overtaken::hard);
}

TEST_F(PurgeRelayTest, AGapOrAPurgeOfALaterReleasePurgesTheNodesOwnPagesSoftly) {
  start("e 1");
  hear("e", 10, 9);
  EXPECT_EQ(in_memory(1h), Overtaken::softly);
  EXPECT_EQ(in_redis("e 8"), Overtaken::hard) << "the gap may hide a hard purge of it";
  EXPECT_EQ(in_redis("e 9"), Overtaken::no);
  hear_item(10, "9 0 something new");
  EXPECT_EQ(in_redis("e 9"), Overtaken::softly);
}

TEST_F(PurgeRelayTest, AnOwnPurgeIsSentUntilItComesBackAndAgainIfRedisLosesIt) {
  start();
  hear("e", 0);
  purger.purge({Scope::url, std::string(page)}, now);
  now += 2s;
  ASSERT_THAT(relay->unsent(10), testing::ElementsAre("2000", concat("1 own-p1 0 0 ", page)));
  EXPECT_EQ(in_redis("e 7"), Overtaken::hard);
  relay->take_item(1, concat(redis_time, ' ', relay->unsent(10)[1]));
  EXPECT_THAT(relay->unsent(10), testing::IsEmpty());
  EXPECT_EQ(in_redis("e 1"), Overtaken::no);
  hear("next", 0);
  EXPECT_EQ(relay->unsent(10).size(), 2U);
}

TEST_F(PurgeRelayTest, PagesOfALostLogAreUsedOnceTheNodesHaveHadTimeToSendTheirPurgesAgain) {
  start();
  hear("e", 0);
  hear("next", 0);
  EXPECT_EQ(in_redis("e 0"), Overtaken::hard);
  now += 5s;
  EXPECT_EQ(in_redis("e 0"), Overtaken::no);
  EXPECT_EQ(in_redis("unknown 0"), Overtaken::hard);
}

TEST_F(PurgeRelayTest, AFollowersBookmarkCarriesTheUnsentPurgesToTheNextStart) {
  cache::PurgeLog before(100'000);
  cache::PurgeLog::Follower disk(before);
  before.set_fleet(cache::PurgeLog::Fleet::left);
  before.set_bookmark("e 3");
  before.add({Scope::pattern, "\n^/$\n\n"}, now);
  for (int i = 0; i < 300; ++i) before.add({Scope::tag, concat(i), true}, now);
  start(disk.take().bookmark);
  const Lines words = relay->unsent(1000);
  ASSERT_EQ(words.size(), 2U * 301);
  EXPECT_EQ(words[1], "1 own-p1 4 0 \n^/$\n\n");
  EXPECT_EQ(words.back(), "1 own-p301 2 1 299");
  EXPECT_EQ(store.purges().bookmark(), "e 3");
  EXPECT_EQ(in_memory(1h), Overtaken::no) << "the disk has applied them already";
}

TEST_F(PurgeRelayTest, ASmallNodeChecksPagesInRedisAgainstFiftyThousandPurges) {
  start();
  hear("e", 50'000);
  cache::PurgeLog& log = store.purges();
  log.set_max_bytes(100'000);
  for (uint64_t i = 1; i <= 50'000; ++i)
    log.swept(log.add({Scope::url, concat(page, i)}, now, nullptr, cache::PurgeLog::InFleet{1 + i, i}));
  EXPECT_EQ(in_redis("e 0"), Overtaken::no);
  EXPECT_EQ(in_redis("e 0", "http://a.test/1"), Overtaken::hard);
}

TEST(OfferedEntry, ItsUseDependsOnItsAgeOnPurgesAndOnWhetherTheFlightWaited) {
  using cache::Overtaken;
  using Use = fleet::OfferedEntry::Use;
  const Time now(1000h);
  const policy::Freshness fresh{now - 1s, now + 1min};
  const policy::Freshness stale{now - 2min, now - 1min, {}, {}, 5min};
  const policy::Freshness for_errors{now - 2min, now - 1min, {}, {}, {}, 5min};
  const std::vector<std::pair<fleet::OfferedEntry, Use>> cases{
      {{fresh}, Use::answer},
      {{fresh, Overtaken::softly}, Use::serve_stale},
      {{fresh, Overtaken::hard}, Use::ignore},
      {{fresh, Overtaken::no, false}, Use::ignore},
      {{stale}, Use::serve_stale},
      {{for_errors}, Use::keep_for_failure},
      {{{now - 2min, now - 1min}}, Use::ignore},
      {{for_errors, Overtaken::no, true, true}, Use::answer},
      {{fresh, Overtaken::hard, true, true, false}, Use::ignore},
      {{fresh, Overtaken::hard, true, true, true}, Use::answer}};
  for (size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(cases[i].first.use(false, now), cases[i].second) << i;
  EXPECT_EQ(fleet::OfferedEntry{stale}.use(true, now), Use::keep_for_failure);
}

}  // namespace herdless::test
