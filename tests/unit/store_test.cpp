#include <gtest/gtest.h>

#include "cache/flight/lookup.hpp"
#include "cache/store/hot_entries.hpp"
#include "support/purge.hpp"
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
  bool visit(const std::string& target, size_t size = 10'000, Duration render_time = 0s) {
    cache::Lookup lookup = look(target);
    if (!lookup.fill) return lookup.action == cache::Lookup::Action::serve;
    cache::Arrival arrival{answer_of(200, {}), size, now - render_time, now, new_year};
    lookup.fill->queue();
    lookup.fill->begin();
    lookup.fill->take_head(arrival, random);
    lookup.fill->append(std::string(size, 'x'), true, now, random);
    return false;
  }

  policy::Routes routes = routes_of("ttl: 60, beta: 0");
  cache::Store store{cache_of(budget, budget / 2)};
  Random random{1};
  Time now;
};

TEST_F(StoreTest, PagesMakeRoomForMemoryThatNothingCountsButKeepAnEighth) {
  store.set_excess(budget / 2);
  for (int i = 0; i < 200; ++i) visit(concat('/', i));
  EXPECT_LE(store.memory().used(), budget / 2 + 20'000);
  store.set_excess(100 * budget);
  store.evict();
  EXPECT_LE(store.memory().used(), budget / 4);
  EXPECT_GT(store.memory().used(), budget / 16);
}

TEST_F(StoreTest, SlowReadersThatHoldNearlyAllOfTheBudgetLeaveSmallPagesAnEighth) {
  std::list<cache::Pin> slow_readers;
  for (int i = 0; i < 10; ++i) visit(concat("/file/", i), 100'000);
  for (int i = 0; i < 10; ++i) slow_readers.emplace_back(look(concat("/file/", i)).entry->shared_body());
  for (int i = 0; i < 8; ++i) visit(concat("/page/", i));
  for (int i = 0; i < 8; ++i) EXPECT_TRUE(visit(concat("/page/", i)));
  for (int i = 0; i < 100; ++i) visit(concat("/scan/", i));
  EXPECT_LE(store.memory().used(), budget + budget / 8);
}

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

TEST_F(StoreTest, CheapPagesInUseSurviveACrawlOfSlowOnes) {
  for (int i = 0; i < 400; ++i) visit(concat("/hot/", i % 40), 10'000, 2ms);
  for (int i = 0; i < 1000; ++i) visit(concat("/crawl/", i), 10'000, 1s);
  for (int i = 0; i < 40; ++i) EXPECT_TRUE(visit(concat("/hot/", i)));
}

TEST_F(StoreTest, UrlsThatCannotBeCachedDisplaceNoPage) {
  for (int i = 0; i < 8; ++i) visit(concat("/page/", i), 100'000, 20ms);
  for (int i = 0; i < 5000; ++i) {
    cache::Arrival arrival{answer_of(200, {"Cache-Control: no-store"}), 10, now, now, new_year};
    cache::learn_from_pass(store, Sample(routes, concat("/private/", i)).request, 0, arrival, random);
  }
  EXPECT_GT(store.memory().used(), budget * 9 / 10);
  for (int i = 0; i < 8; ++i) EXPECT_TRUE(visit(concat("/page/", i)));
}

TEST_F(StoreTest, AnEvictedBodyCountsUntilItHasBeenSent) {
  visit("/large", 400'000);
  cache::EntryPtr being_sent = look("/large").entry;
  purge_at_once(store, {}, now);
  EXPECT_GT(store.memory().used(), 400'000U);
  EXPECT_EQ(being_sent->body().text(), std::string(400'000, 'x'));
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
  EXPECT_EQ(waiter.reader->progress().step, cache::Step::failed);
  EXPECT_EQ(store.totals().flights, 0U);
}

TEST_F(StoreTest, TheSweepDropsWhatHasExpiredForGood) {
  visit("/");
  for (size_t i = 0; i < cache::Store::shard_count; ++i) store.sweep(now + 30min);
  EXPECT_EQ(store.totals().entries, 1U);
  for (size_t i = 0; i < cache::Store::shard_count; ++i) store.sweep(now + 2h);
  EXPECT_EQ(store.memory().used(), 0U);
}

TEST_F(StoreTest, AnExpensivePageOutlastsCheapOnesThatAreMorePopular) {
  visit("/expensive", 10'000, 3s);
  for (int i = 0; i < 1500; ++i) visit(concat("/cheap/", i / 3), 10'000, 5ms);
  EXPECT_TRUE(visit("/expensive"));
}

TEST_F(StoreTest, OneLargePageGoesBeforeManySmallOnesOfTheSameCost) {
  for (int i = 0; i < 40; ++i) visit(concat("/small/", i / 2), 10'000, 1s);
  for (int i = 0; i < 20; ++i) visit(concat("/large/", i / 2), 300'000, 1s);
  for (int i = 0; i < 20; ++i) EXPECT_TRUE(visit(concat("/small/", i)));
}

TEST_F(StoreTest, HeapThatSmallPagesFreedCountsUntilAllOfThemAreGone) {
  for (int i = 0; i < 6000; ++i) visit(concat("/small/", i / 2), 100, 10ms);
  for (int i = 0; i < 8; ++i) visit(concat("/large/", i / 2), 40'000, 100s);
  EXPECT_GT(store.totals().entries, 100U);
  EXPECT_LT(store.memory().used(), budget * 3 / 4);

  purge_at_once(store, {}, now);
  for (int i = 0; i < 60; ++i) visit(concat("/large/", i / 2), 40'000, 100s);
  EXPECT_GT(store.memory().used(), budget * 3 / 4);
}

TEST_F(StoreTest, ANewWorkingSetDisplacesOneThatWasVeryPopular) {
  for (int i = 0; i < 20'000; ++i) visit(concat("/old/", i % 90));
  for (int i = 0; i < 4000; ++i) visit(concat("/new/", random.bits() % 60));
  for (int i = 0; i < 60; ++i) EXPECT_TRUE(visit(concat("/new/", i)));
}

TEST_F(StoreTest, AHotEntryStillStartsItsEarlyRefresh) {
  routes = routes_of("ttl: 60, jitter: 0");
  visit("/", 100, 3s);
  cache::HotEntries hot(store);
  const Sample sample(routes, "/");
  size_t taken_from_hot = 0;
  for (; now < Time() + 60s; now += 10ms) {
    cache::Hint hint;
    if (hot.find(sample.request, hint, now, random) != nullptr) {
      ++taken_from_hot;
      continue;
    }
    const cache::Lookup lookup = cache::look_up(store, sample.request, hint, now, random);
    if (lookup.fill) break;
    hot.consider(sample.request, lookup);
  }
  EXPECT_GT(taken_from_hot, 2500U);
  EXPECT_LT(now, Time() + 50s);
}

TEST_F(StoreTest, APurgeIsInForceBeforeItIsSweptAndCountsWhatLookupsRemoved) {
  cache::HotEntries hot(store);
  const Sample sample(routes, "/0");
  for (int i = 0; i < 50; ++i) visit(concat('/', i), 100);
  for (int i = 0; i < 100; ++i) hot.consider(sample.request, look("/0"));
  cache::Hint hint;
  ASSERT_NE(hot.find(sample.request, hint, now, random), nullptr);

  cache::Sweep sweep(store, {}, now);
  EXPECT_EQ(hot.find(sample.request, hint, now, random), nullptr);
  EXPECT_FALSE(visit("/0", 100));
  EXPECT_EQ(store.totals().entries, 50U);
  while (!sweep.step()) {
  }
  EXPECT_EQ(sweep.entries(), 50U);
  EXPECT_TRUE(visit("/0", 100));
  EXPECT_EQ(store.totals().entries, 1U);
}

TEST(HotEntries, ALargePageGetsAPlaceAtTheDefaultSize) {
  const policy::Routes routes = routes_of("ttl: 60, beta: 0");
  cache::Store store(config::defaults().cache);
  cache::HotEntries hot(store);
  const Sample sample(routes, "/large");
  const std::string body(size_t{2} << 20U, 'x');
  Random random(1);
  cache::Hint hint;
  for (int i = 0; i < 200; ++i) {
    cache::Lookup lookup = cache::look_up(store, sample.request, hint, {}, random);
    hot.consider(sample.request, lookup);
    if (!lookup.fill) continue;
    cache::Arrival arrival{answer_of(200, {}), body.size(), {}, {}, new_year};
    lookup.fill->queue();
    lookup.fill->begin();
    lookup.fill->take_head(arrival, random);
    lookup.fill->append(body, true, {}, random);
  }
  EXPECT_NE(hot.find(sample.request, hint, {}, random), nullptr);
}

}  // namespace herdless::test
