#include <gtest/gtest.h>

#include "cache/lookup.hpp"
#include "cache/purge.hpp"
#include "support/samples.hpp"

namespace herdless::test {

class StoreTest : public testing::Test {
 protected:
  static constexpr size_t budget = size_t{1} << 20U;

  cache::Lookup look(const std::string& target) {
    cache::Hint hint;
    return cache::look_up(store, Sample(routes, target).request, hint, now, random);
  }

  // True for a hit. A miss stores a body of this size.
  bool visit(const std::string& target, size_t size = 10'000) {
    cache::Lookup lookup = look(target);
    if (!lookup.fill) return lookup.action == cache::Lookup::Action::serve;
    cache::Arrival arrival{answer_of(200, {}), size, now, now, new_year};
    lookup.fill->take_head(arrival, random);
    lookup.fill->append(std::string(size, 'x'), true, now, random);
    return false;
  }

  policy::Routes routes = routes_of("ttl: 60, beta: 0");
  cache::Store store{{budget, budget / 2}};
  Random random{1};
  Time now;
};

TEST_F(StoreTest, PagesInUseSurviveAScanOfTenTimesTheCache) {
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 20; ++i) visit(concat("/hot/", i));
  }
  for (int i = 0; i < 1000; ++i) {
    visit(concat("/scan/", i));
    ASSERT_LE(store.memory().used(), budget);
  }
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(visit(concat("/hot/", i)));
  EXPECT_GT(store.totals().evictions, 900U);
}

TEST_F(StoreTest, AnEvictedBodyCountsUntilItHasBeenSent) {
  visit("/large", 400'000);
  cache::EntryPtr being_sent = look("/large").entry;
  cache::purge(store, {}, now);
  EXPECT_GT(store.memory().used(), 400'000U);
  EXPECT_EQ(being_sent->body->text(), std::string(400'000, 'x'));
  being_sent.reset();
  EXPECT_EQ(store.memory().used(), 0U);
}

TEST_F(StoreTest, AFillThatFindsAllMemoryInUseIsNotStored) {
  visit("/a", 450'000);
  visit("/b", 450'000);
  const std::array being_sent{look("/a").entry, look("/b").entry};
  visit("/c", 450'000);
  EXPECT_FALSE(visit("/c", 450'000));
}

TEST_F(StoreTest, AFlightThatIsDroppedLeavesTheTableAndTellsItsReaders) {
  cache::Lookup leader = look("/");
  const cache::Lookup waiter = look("/");
  leader.fill.reset();
  EXPECT_EQ(waiter.reader->progress().phase, cache::Progress::Phase::failed);
  EXPECT_EQ(store.totals().flights, 0U);
}

TEST_F(StoreTest, TheSweepDropsWhatHasExpiredForGood) {
  visit("/");
  for (size_t i = 0; i < cache::Store::shard_count; ++i) store.sweep(now + 30min);
  EXPECT_EQ(store.totals().entries, 1U);
  for (size_t i = 0; i < cache::Store::shard_count; ++i) store.sweep(now + 2h);
  EXPECT_EQ(store.memory().used(), 0U);
}

}  // namespace herdless::test
