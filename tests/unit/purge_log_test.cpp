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
  log.share();
  add({Scope::tag, "news"});
  for (int i = 0; i < 101'000; ++i) add({Scope::url, "http://a.test/graphql"});
  EXPECT_EQ(log.after(0).items.size(), 2U);
  EXPECT_EQ(log.awaiting_fleet(100).size(), 2U);
  EXPECT_EQ(log.since(0, {"http://a.test/", "sport"}), Overtaken::no);
  EXPECT_EQ(log.since(0, {"http://a.test/", "news"}), Overtaken::hard);
}

TEST_F(PurgeLogTest, PastItsSizeItDoubtsOnlyWhatIsOlderThanItsMemory) {
  log.share();
  for (int i = 0; i < 2000; ++i) add({Scope::url, concat("http://a.test/", i)});
  EXPECT_LE(log.bytes(), 100'000U);
  EXPECT_FALSE(log.after(0).is_whole);
  EXPECT_EQ(log.since(0, {"http://a.test/", ""}), Overtaken::hard);
  EXPECT_EQ(log.since(log.head() - 100, {"http://a.test/", ""}), Overtaken::no);
  const auto unsent = log.awaiting_fleet(1000);
  EXPECT_TRUE(std::any_of(unsent.begin(), unsent.end(), [](const cache::PurgeLog::Item& item) {
    return item.order.scope == Scope::all && item.order.soft;
  })) << "the other nodes must doubt what they were never told of";
}

TEST_F(PurgeLogTest, APurgeThatIsMadeAgainWhileItIsOnItsWayStillAwaitsTheFleet) {
  log.share();
  const cache::Purge order{Scope::tag, "news"};
  const uint64_t first = add(order);
  const uint64_t second = add(order);
  log.confirm(order, first, 7);
  EXPECT_FALSE(log.awaits_fleet(first));
  EXPECT_TRUE(log.awaits_fleet(second));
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
