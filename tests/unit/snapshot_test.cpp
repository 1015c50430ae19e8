#include "disk/snapshot.hpp"

#include <gtest/gtest.h>

#include "cache/object/record.hpp"
#include "support/samples.hpp"
#include "support/temp_dir.hpp"

namespace herdless::test {

class SnapshotTest : public testing::Test {
 protected:
  using Scope = cache::Purge::Scope;

  SnapshotTest() { restart(0s); }

  // As after a crash: nothing more is saved, and the monotonic clock starts anywhere.
  disk::Snapshot::Loaded restart(Duration downtime) {
    snapshot.reset();
    store.emplace(config::defaults().cache);
    now = {now.steady - 77h, now.wall + downtime};
    return snapshot.emplace(dir.path("cache.db"), *store, [this] { return now; }).load(routes);
  }

  void put(const std::string& path, const std::string& body = "page", const std::string& tags = "") {
    const cache::Answer answer{"HTTP/1.1 200 OK\r\nA: b\r\n",
                               "accept",
                               "\rtext/html,",
                               tags,
                               routes.back().rules,
                               200,
                               true,
                               false,
                               is_compressible};
    const policy::Freshness times{now.steady - 10s, now.steady + 50s, 5s, 3s, 7s, 9s};
    auto entry = cache::Entry::make(answer, cache::Body::copy_of(store->memory(), body), times);
    const std::string key = "http://site.test" + path;
    cache::Store::Slot(*store, key).edit().put_entry(std::move(entry), 8);
  }

  cache::EntryPtr find(const std::string& path) {
    const auto entries = store->entries_of("http://site.test" + path);
    return entries.empty() ? nullptr : entries.front();
  }

  void purge(const cache::Purge& order) {
    cache::purge(*store, order, now.steady);
    snapshot->log_purges();
  }

  void save() {
    snapshot->save([] {});
  }

  void expect_as_put(const cache::EntryPtr& entry, const std::string& body, Duration downtime) const {
    ASSERT_TRUE(entry);
    EXPECT_TRUE(entry->body().text() == body);
    EXPECT_EQ(entry->answer().head, "HTTP/1.1 200 OK\r\nA: b\r\n");
    EXPECT_EQ(entry->answer().variant(), (policy::Variant{"accept", "\rtext/html,"}));
    EXPECT_EQ(entry->answer().tags, "a b");
    EXPECT_TRUE(entry->answer().is_public);
    EXPECT_EQ(entry->freshness.age(now.steady), 15s + downtime);
    EXPECT_EQ(entry->freshness.time_left(now.steady), 50s - downtime);
    EXPECT_EQ(entry->freshness.delta, 3s);
    EXPECT_EQ(entry->freshness.stale_if_error, 9s);
  }

  bool is_compressible = true;
  TempDir dir;
  policy::Routes routes = routes_of("");
  disk::Instant now{Time(1000h), new_year};
  std::optional<cache::Store> store;
  std::optional<disk::Snapshot> snapshot;
};

TEST_F(SnapshotTest, AnEntryComesBackWithItsTrueAgeDeltaAndTags) {
  put("/", patterned(100'000), "a b");
  save();
  restart(20s);
  expect_as_put(find("/"), patterned(100'000), 20s);
  restart(-1h);
  expect_as_put(find("/"), patterned(100'000), 0s);
}

// The file has two entries as put() makes them, and a logged purge of one. It must never be replaced.
TEST_F(SnapshotTest, AFileOfFormat1OpensWhole) {
  snapshot.reset();
  dir.write("cache.db", read_file(HERDLESS_SOURCE_DIR "/tests/formats/snapshot-1.db"));
  EXPECT_EQ(restart(20s).restored, 1U);
  expect_as_put(find("/"), "page", 20s);
  EXPECT_FALSE(find("/purged"));
}

TEST_F(SnapshotTest, ASaveDropsWhatWasReplacedOrRemoved) {
  put("/kept");
  put("/replaced", "old");
  put("/evicted");
  save();
  put("/replaced", "new");
  cache::purge(*store, {Scope::url, "http://site.test/evicted"}, now.steady);
  save();
  EXPECT_EQ(restart(0s).restored, 2U);
  EXPECT_EQ(find("/replaced")->body().text(), "new");
}

TEST_F(SnapshotTest, ALoggedPurgeHoldsThroughEveryLaterRestartAndSparesNewerEntries) {
  for (const char* path : {"/url", "/prefix/a", "/soft", "/kept"}) put(path);
  put("/tagged", "page", "x y");
  save();
  purge({Scope::url, "http://site.test/url"});
  purge({Scope::prefix, "http://site.test/prefix/"});
  purge({Scope::tag, "y"});
  purge({Scope::url, "http://site.test/soft", true});
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(restart(0s).restored, 2U);
    EXPECT_FALSE(find("/soft")->freshness.is_fresh(now.steady));
    if (i == 1) save();
  }
  purge({});
  put("/newer");
  save();
  EXPECT_EQ(restart(0s).restored, 1U);
}

TEST_F(SnapshotTest, APurgeInTheMiddleOfASaveHoldsWhetherOrNotTheSaveEnds) {
  for (const bool crash : {true, false}) {
    for (int i = 0; i < 100; ++i) put(concat('/', i), std::string(100'000, 'x'));
    try {
      snapshot->save([&] {
        purge({});
        if (crash) throw std::runtime_error("killed");
      });
    } catch (const std::runtime_error&) {
    }
    EXPECT_EQ(restart(0s).restored, 0U);
  }
}

TEST_F(SnapshotTest, EntriesWhoseKeyOrPrivacyRulesChangedAreDropped) {
  for (const char* path : {"/ttl", "/cookies", "/query"}) put(path);
  save();
  routes = routes_of(
      "ttl: 1", "routes: [{path: /cookies, cookies: {session: [a]}}, {path: /query, query: {ignore: []}}]");
  EXPECT_EQ(restart(0s).dropped, 2U);
  EXPECT_TRUE(find("/ttl"));
}

TEST_F(SnapshotTest, AnyDamagedOrMissingByteOfARecordIsNoticed) {
  put("/");
  const std::string record = cache::encode_record("key", *find("/"), now.steady);
  ASSERT_TRUE(cache::decode_record(record, now.steady));
  for (size_t i = 0; i < record.size(); ++i) {
    std::string damaged = record;
    damaged[i] ^= 1;
    EXPECT_FALSE(cache::decode_record(damaged, now.steady));
    EXPECT_FALSE(cache::decode_record(record.substr(0, i), now.steady));
  }
}

TEST_F(SnapshotTest, APageThatRelease010LeftUncompressedIsCompressedNow) {
  is_compressible = false;
  put("/", patterned(1000));
  save();
  restart(0s);
  EXPECT_TRUE(find("/")->lacks_forms());
  EXPECT_THAT(find("/")->answer().head, testing::EndsWith("Vary: Accept-Encoding\r\n"));
}

TEST_F(SnapshotTest, APurgeOfAPageThatOnlyTheFileStillHasHolds) {
  put("/%d0%bf");
  put("/kept");
  save();
  cache::Store::Slot(*store, "http://site.test/%d0%bf").edit().drop_all_but_flights();
  purge({Scope::url, "http://site.test/%D0%BF"});
  EXPECT_EQ(restart(0s).restored, 1U);
}

TEST_F(SnapshotTest, APurgeThatWasHeardOfLateSparesNewerRowsAndTheFleetsBookmarkIsKept) {
  put("/old");
  now = {now.steady + 30s, now.wall + 30s};
  put("/new");
  save();
  store->purges().set_bookmark("epoch 7");
  purge({Scope::all, "", false, now.steady - 20s});
  EXPECT_EQ(restart(1s).restored, 1U);
  EXPECT_TRUE(find("/new"));
  EXPECT_EQ(store->purges().after(0).bookmark, "epoch 7");
}

TEST_F(SnapshotTest, PurgesThatTheLogForgotBeforeTheyWereWrittenHoldAndCostNoOtherPage) {
  for (const bool crash : {true, false}) {
    for (const char* path : {"/0", "/kept"}) put(path);
    save();
    store->purges().set_max_bytes(10'000);
    for (int i = 0; i < 1000; ++i)
      cache::purge(*store, {Scope::url, concat("http://site.test/", i)}, now.steady);
    crash ? snapshot->log_purges() : save();
    EXPECT_EQ(restart(0s).restored, crash ? 0U : 1U);
  }
}

}  // namespace herdless::test
