#include "proxy/disk_fixture.hpp"

namespace herdless::test {
namespace {

namespace fs = std::filesystem;

class Snapshots : public DiskTest {
 protected:
  void start_with_snapshot(const std::string& more = "", const std::string& routes = "") {
    const size_t logged = log().size();
    start("ttl: 1h", concat("cache: {snapshot: ", dir.path("cache.db"), more, "}\n", routes));
    ASSERT_TRUE(eventually([&] { return log().find("entries restored", logged) != std::string::npos; }));
  }
  std::string and_disk() const { return ", disk: " + dir.path("disk"); }
};

// The file has two entries and a logged purge of one. It must never be replaced.
TEST_F(Snapshots, AFileOfFormat1OpensWholeAlsoIntoADisk) {
  wall_seconds = 20;
  for (const std::string& more : {std::string(), and_disk()}) {
    service.reset();
    dir.write("cache.db", read_file(HERDLESS_SOURCE_DIR "/tests/formats/snapshot-1.db"));
    for (int round = 0; round < 2; ++round) {
      start_with_snapshot(more);
      const Message page = get("/", {"Accept: text/html", "Cookie: session=a"});
      EXPECT_EQ(concat(page.outcome(), page.body, page.header("A"), page.header("Age")), "HITpageb35");
      EXPECT_THAT(admin_get("/entry?url=http://site.test/").body,
                  AllOf(HasSubstr("\"ttl_seconds\":30.0"), HasSubstr("\"delta_seconds\":3.0"),
                        HasSubstr("\"tags\":\"a b\"")));
      EXPECT_THAT(admin_get("/entry?url=http://site.test/purged").body, Not(HasSubstr("ttl_seconds")));
    }
    EXPECT_FALSE(fs::exists(dir.path("cache.db.v1")));
  }
  EXPECT_FALSE(fs::exists(dir.path("cache.db")));
}

// The folder has a page with its forms, one that is purged softly, a large file in slices, and a purge by
// prefix that has yet to be swept. It must never be replaced.
TEST_F(Snapshots, AFolderOfFormat2OpensWhole) {
  fs::copy(HERDLESS_SOURCE_DIR "/tests/formats/disk-2", dir.path("disk"));
  wall_seconds = 20;
  restart();
  const Message page = get("/page", {"Accept-Encoding: gzip"});
  EXPECT_EQ(concat(tier_of(page), page.header("Content-Encoding"), page.header("Age")), "HIT diskgzip20");
  EXPECT_EQ(get("/page").body, std::string(1000, 'x'));
  EXPECT_TRUE(get("/large").body == patterned(20'000));
  EXPECT_EQ(origin.renders(), 0U);
  EXPECT_EQ(get("/purged/a").outcome(), "MISS");
  EXPECT_EQ(get("/soft").outcome(), "STALE");
  EXPECT_THAT(purge(R"({"tag": "news"})").body, HasSubstr("\"purged\":1"));
}

TEST_F(Snapshots, MemoryComesBackWholeAndTakesLittleMoreOnDisk) {
  serve_bodies(20'000);
  start_with_snapshot(", max_memory: 8MiB, snapshot_interval: 10ms");
  visit("/", 1000, 20'000);
  int64_t entries = 0;
  ASSERT_TRUE(eventually([&] { return std::exchange(entries, figure("entries")) == entries; }));
  start_with_snapshot(", max_memory: 8MiB");
  EXPECT_NEAR(static_cast<double>(figure("entries")), static_cast<double>(entries), 10);
  size_t bytes = fs::file_size(dir.path("cache.db"));
  for (const auto& file : fs::directory_iterator(dir.path("cache.db.pages"))) bytes += file.file_size();
  EXPECT_LE(bytes, size_t{12} << 20U);
}

TEST_F(Snapshots, ADiskThatReplacesOneTakesItsPagesAndItsPurges) {
  start_with_snapshot();
  for (const char* path : {"/kept", "/purged"}) get(path);
  start_with_snapshot();
  purge(R"({"prefix": "http://site.test/p"})");
  start_with_snapshot(and_disk());
  EXPECT_EQ(tier_of(get("/kept")), "HIT disk");
  EXPECT_EQ(get("/purged").outcome(), "MISS");
  EXPECT_FALSE(fs::exists(dir.path("cache.db")) || fs::exists(dir.path("cache.db.pages")));
}

TEST_F(Snapshots, EntriesWhoseKeyOrPrivacyRulesChangedAreNotServed) {
  for (const std::string& more : {std::string(), and_disk()}) {
    start_with_snapshot(more);
    for (const char* path : {"/ttl", "/cookies", "/query"}) get(path);
    start_with_snapshot(more,
                        "routes: [{path: /ttl, ttl: 1}, {path: /cookies, cookies: {session: [a]}}, {path: "
                        "/query, query: {ignore: []}}]");
    EXPECT_EQ(concat(get("/ttl").outcome(), get("/cookies").outcome(), get("/query").outcome()),
              "HITMISSMISS");
  }
}

TEST_F(Snapshots, APageThatWasLeftUncompressedIsCompressedNow) {
  start_with_snapshot();
  const std::string head = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n";
  cache::Store& store = service->admin_worker().storage.store;
  const cache::Answer as_in_release_0_1{head, "", "", "", routes_of("").back().rules};
  cache::Store::PageLock(store, "http://site.test/")
      .edit()
      .put_entry(
          cache::Entry::make(as_in_release_0_1, cache::Body::copy_of(store.memory(), std::string(1000, 'x')),
                             {Time(1000h), Time(1001h)}),
          1);
  start_with_snapshot();
  EXPECT_TRUE(eventually([&] { return get("/", {"Accept-Encoding: gzip"}).has("Content-Encoding"); }));
  EXPECT_EQ(origin.renders(), 0U);
}

}  // namespace
}  // namespace herdless::test
