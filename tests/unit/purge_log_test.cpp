#include <gmock/gmock.h>

#include "cache/purge/log.hpp"
#include "cache/store/tag_index.hpp"
#include "support/samples.hpp"

namespace herdless::test {

class PurgeLogTest : public testing::Test {
 protected:
  using Scope = cache::Purge::Scope;
  using Overtaken = cache::Overtaken;

  uint64_t add(cache::Purge order) {
    const uint64_t number = log.add(std::move(order), Time());
    log.swept(number);
    return number;
  }

  std::vector<cache::PurgeLog::Item> unsent(size_t most) const {
    std::vector<cache::PurgeLog::Item> items;
    log.for_each_unsent(most, [&](const cache::PurgeLog::Item& item) { items.push_back(item); });
    return items;
  }
  void add_urls(int count) {
    for (int i = 0; i < count; ++i) add({Scope::url, concat("http://a.test/", i)});
  }

  cache::PurgeLog log{100'000};
};

TEST_F(PurgeLogTest, AUrlCoversEveryEquivalentSpellingAndNoOther) {
  add({Scope::url, "http://a.test/%D0%BF/~x|?q=%2F"});
  for (const char* key : {"http://a.test/%d0%bf/~x|?q=%2f", "http://a.test/\xD0\xBF/%7E%78%7c?%71=%2F",
                          "http://a.test:080/b/%2e./%D0%BF/./~x|?q=%2F"}) {
    EXPECT_EQ(log.since(0, {key, ""}), Overtaken::hard) << key;
  }
  for (const char* key : {"http://a.test/%D0%BF%2F~x|?q=%2F", "http://a.test/%D0%BF/~x|?q=/",
                          "http://a.test/%D0%BF/~X|?q=%2F", "https://a.test/%D0%BF/~x|?q=%2F"}) {
    EXPECT_EQ(log.since(0, {key, ""}), Overtaken::no) << key;
  }
}

TEST_F(PurgeLogTest, OnlyWhatCameAfterANumberCountsAndTheHardestWins) {
  const uint64_t tag = add({Scope::tag, "product-7"});
  const uint64_t prefix = add({Scope::prefix, "http://a.test/%d0%bf/", true});
  EXPECT_EQ(log.since(0, {"http://a.test/%D0%BF/1", "x Product-7"}), Overtaken::hard);
  EXPECT_EQ(log.since(tag, {"http://a.test/%D0%BF/1", "x Product-7"}), Overtaken::softly);
  EXPECT_EQ(log.since(prefix, {"http://a.test/%D0%BF/1", "x Product-7"}), Overtaken::no);
  EXPECT_EQ(log.since(0, {"http://a.test/", "product-77"}), Overtaken::no);
}

TEST_F(PurgeLogTest, RepeatsMergeSoThatTheyPushNothingOut) {
  log.set_fleet(cache::PurgeLog::Fleet::unreachable);
  cache::PurgeLog::Follower follower(log);
  add({Scope::tag, "news"});
  for (int i = 0; i < 101'000; ++i) add({Scope::url, "http://a.test/graphql"});
  EXPECT_EQ(follower.take().items.size(), 2U);
  EXPECT_EQ(unsent(100).size(), 2U);
  EXPECT_EQ(log.since(0, {"http://a.test/", "sport"}), Overtaken::no);
  EXPECT_EQ(log.since(0, {"http://a.test/", "news"}), Overtaken::hard);
}

TEST_F(PurgeLogTest, AFollowerThatIsBehindMakesPurgersWaitAndMissesNothing) {
  cache::PurgeLog::Follower follower(log);
  add_urls(2000);
  EXPECT_FALSE(log.has_room(Time()));
  EXPECT_EQ(follower.take().items.size(), 2000U);
  EXPECT_TRUE(log.has_room(Time()));
  EXPECT_LE(log.bytes(), 100'000U);
  EXPECT_THAT(follower.take().items, testing::IsEmpty());
}

TEST_F(PurgeLogTest, ArchivedPurgesOfEveryKindStillCoverWhatTheyMatchAndNothingElse) {
  add({Scope::url, "http://a.test/url"});
  add({Scope::prefix, "http://a.test/prefix/"});
  add({Scope::tag, "soft", true});
  add({Scope::pattern, cache::Pattern::Conditions{.target = "^/ban/[0-9]+$"}.text()});
  const uint64_t later = add({Scope::tag, "confined a.test"});
  add_urls(1000);
  ASSERT_LT(log.latest(SIZE_MAX).size(), 1000U);
  for (const char* key : {"http://a.test/url", "http://a.test/prefix/1", "http://a.test/ban/1"}) {
    EXPECT_EQ(log.since(0, {key}), Overtaken::hard) << key;
    EXPECT_EQ(log.since(later, {key}), Overtaken::no) << key;
  }
  EXPECT_EQ(log.since(0, {"http://a.test/", "soft"}), Overtaken::softly);
  EXPECT_EQ(log.since(0, {"http://a.test/", "confined"}), Overtaken::hard);
  EXPECT_EQ(log.since(0, {"http://b.test/ban/x", "confined"}), Overtaken::no);
}

TEST_F(PurgeLogTest, AFetchUnderWayIsNotVoidedByAnyNumberOfOtherPurges) {
  std::optional<cache::PurgeLog::Pin> pin(log);
  add_urls(20'000);
  EXPECT_EQ(log.since(0, {"http://a.test/"}), Overtaken::no);
  EXPECT_FALSE(log.has_room(Time()));
  pin.reset();
  EXPECT_TRUE(log.has_room(Time()));
  EXPECT_LE(log.bytes(), 100'000U);
  EXPECT_EQ(log.since(0, {"http://a.test/0"}), Overtaken::hard) << "a dropped purge must not be undone";
}

TEST_F(PurgeLogTest, AFetchThatNeverEndsDoesNotStopPurgesForGood) {
  const cache::PurgeLog::Pin pin(log);
  add_urls(20'000);
  EXPECT_TRUE(log.has_room(Time(2min)));
}

TEST_F(PurgeLogTest, LookingForLiteralTextFirstNeverHidesAMatch) {
  const std::vector<std::pair<std::string, std::string>> matches{
      {"^/(one|two)/x$", "/two/x"}, {"(?i)^/NEWS", "/news/1"}, {"^/News", "/News"},  {"abc?d", "/abd"},
      {"^/a|^/zzz", "/a"},          {"^/x(yz)*$", "/x"},       {"^/~me$", "/%7Eme"}, {"/[ab]c{0,2}$", "/b"},
      {"^/p\\?q=1", "/p?q=1"},      {"(|abc)$", "/"},          {"/\xC9t", "/\xC9t"}};
  for (const auto& [expression, target] : matches) {
    const uint64_t number = add({Scope::pattern, cache::Pattern::Conditions{"^A.test$", expression}.text()});
    EXPECT_EQ(log.since(number - 1, {"http://a.test" + target}), Overtaken::hard) << expression;
    EXPECT_EQ(log.since(number - 1, {"http://b.test" + target}), Overtaken::no) << expression;
  }
}

TEST_F(PurgeLogTest, OnlyAfterFiftyThousandUnsentPurgesMustTheOtherNodesRefreshEverything) {
  const auto has_purge_of_all = [&] {
    return std::ranges::any_of(unsent(SIZE_MAX), [](const cache::PurgeLog::Item& item) {
      return item.order.scope == Scope::all && item.order.soft;
    });
  };
  log.set_fleet(cache::PurgeLog::Fleet::unreachable);
  add_urls(50'000);
  EXPECT_TRUE(log.has_room(Time())) << "nobody waits for a Redis that is away";
  EXPECT_FALSE(has_purge_of_all() || log.take_overflow());
  for (int i = 0; i < 200; ++i) add({Scope::tag, concat("more-", i)});
  EXPECT_TRUE(has_purge_of_all() && log.take_overflow());
}

TEST_F(PurgeLogTest, FiftyThousandPurgesForARedisThatIsAwayTakeLittleMemory) {
  log.set_max_bytes(size_t{4} << 20U);
  log.set_fleet(cache::PurgeLog::Fleet::unreachable);
  for (int i = 0; i < 50'000; ++i) add({Scope::tag, concat("/articles/1234/catalogue-product-variant-", i)});
  EXPECT_LE(log.bytes(), size_t{8} << 20U);
  EXPECT_EQ(unsent(SIZE_MAX).size(), 50'000U);
  EXPECT_EQ(log.since_place(9, {"http://a.test/", "news"}), Overtaken::no);
}

TEST_F(PurgeLogTest, PurgesInTheBacklogCoverPagesInRedisAndAreEachSentOnce) {
  const std::vector<cache::Traits> pages{
      {"http://a.test/0"}, {"http://a.test/ban/1"}, {"http://a.test/", "news"}};
  log.set_fleet(cache::PurgeLog::Fleet::unreachable);
  add({Scope::tag, "News"});
  add({Scope::pattern, cache::Pattern::Conditions{.target = "^/ban/"}.text()});
  for (int round = 0; round < 2; ++round) add_urls(1000);
  for (const cache::Traits& page : pages) EXPECT_EQ(log.since_place(5000, page), Overtaken::hard) << page.key;

  log.set_fleet(cache::PurgeLog::Fleet::reachable);
  uint64_t place = 0;
  while (log.has_unsent(UINT64_MAX) && place < 5000) {
    for (const cache::PurgeLog::Item& item : unsent(10)) log.confirm(item.order, item.own_number, ++place);
  }
  EXPECT_EQ(place, 1002U);
  for (const cache::Traits& page : pages) {
    EXPECT_EQ(log.since_place(0, page), Overtaken::hard) << page.key;
    EXPECT_EQ(log.since_place(place, page), Overtaken::no) << page.key;
  }
  EXPECT_EQ(log.since_place(0, {"http://a.test/other"}), Overtaken::no);
}

TEST_F(PurgeLogTest, ArchivedBansTakeLittleMoreThanTheirText) {
  log.set_fleet(cache::PurgeLog::Fleet::reachable);
  for (uint64_t i = 1; i <= 2000; ++i) {
    const cache::Purge ban{Scope::pattern,
                           cache::Pattern::Conditions{.target = concat("^/articles/", i, '/')}.text()};
    log.swept(log.add(ban, Time(), nullptr, cache::PurgeLog::InFleet{i, i}));
  }
  EXPECT_LE(log.bytes(), 2000U * 140);
  EXPECT_EQ(log.since_place(0, {"http://a.test/articles/1/"}), Overtaken::hard);
  EXPECT_EQ(log.since_place(0, {"http://a.test/articles/0/"}), Overtaken::no);
}

TEST_F(PurgeLogTest, AWaitingPurgerIsToldByWhateverMakesRoom) {
  const auto is_told_after = [&](int purges, const std::function<void()>& make_room) {
    const auto is_told = std::make_shared<bool>(false);
    add_urls(purges);
    EXPECT_FALSE(log.has_room(Time(), [is_told] { *is_told = true; }) || *is_told);
    make_room();
    return *is_told;
  };
  std::optional<cache::PurgeLog::Follower> follower(log);
  EXPECT_TRUE(is_told_after(200, [&] { follower->take(); }));
  EXPECT_TRUE(is_told_after(200, [&] { follower.reset(); }));
  const uint64_t unswept = log.add({}, Time());
  EXPECT_TRUE(is_told_after(200, [&] { log.swept(unswept); }));
  std::optional<cache::PurgeLog::Pin> pin(log);
  EXPECT_TRUE(is_told_after(10'000, [&] { pin.reset(); }));
  log.set_fleet(cache::PurgeLog::Fleet::reachable);
  EXPECT_TRUE(is_told_after(200, [&] {
    for (const cache::PurgeLog::Item& item : unsent(SIZE_MAX)) log.confirm(item.order, item.own_number, 1);
  }));
  EXPECT_TRUE(is_told_after(200, [&] { log.set_fleet(cache::PurgeLog::Fleet::unreachable); }));
}

TEST_F(PurgeLogTest, APurgeThatIsMadeAgainWhileItIsOnItsWayStillAwaitsTheFleet) {
  log.set_fleet(cache::PurgeLog::Fleet::unreachable);
  const cache::Purge order{Scope::tag, "news"};
  const uint64_t first = add(order);
  const uint64_t second = add(order);
  log.confirm(order, first, 7);
  EXPECT_FALSE(log.has_unsent(first));
  EXPECT_TRUE(log.has_unsent(second));
  EXPECT_EQ(log.since_place(7, {"http://a.test/", "news"}), Overtaken::hard);
  log.confirm(order, second, 8);
  EXPECT_EQ(log.since_place(8, {"http://a.test/", "news"}), Overtaken::no);
  EXPECT_EQ(log.since_place(7, {"http://a.test/", "news"}), Overtaken::hard);
}

TEST(TagIndex, AWalkMeetsEveryPageThatKeepsItsTagWhileOthersComeAndGo) {
  Random random(1);
  cache::TagIndex index;
  std::map<std::string, std::unique_ptr<cache::TagIndex::Links>> pages;
  std::set<std::string> unmet;
  for (uint32_t i = 0; i < 3000; ++i) {
    auto& [key, links] = *pages.try_emplace(concat(i)).first;
    index.update(links, key, {i % 3, 1000 + i});
    if (i % 3 == 0) unmet.insert(key);
  }
  cache::TagIndex::Walk walk(index, 0);
  cache::TagIndex::Walk rival(index, 0);
  for (Lines keys = walk.next_keys(7); !keys.empty(); keys = walk.next_keys(7)) {
    for (const std::string& key : keys) EXPECT_EQ(unmet.erase(key), 1U) << key;
    rival.next_keys(random.bits() % 15);
    auto& [key, links] = *pages.find(concat(random.bits() % 3000));
    index.update(links, key, random.bits() % 2 == 0 ? std::vector<uint32_t>() : std::vector{0U, 5U});
    unmet.erase(key);
  }
  EXPECT_THAT(unmet, testing::IsEmpty());
}

}  // namespace herdless::test
