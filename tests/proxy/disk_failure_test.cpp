#include <fstream>

#include "proxy/disk_fixture.hpp"
#include "support/purge.hpp"
#include "tier/disk/writer/sql.hpp"

namespace herdless::test {
namespace {

namespace fs = std::filesystem;

class FailingDisk : public DiskTest {
 protected:
  static void flip_byte(const std::string& path, size_t offset) {
    std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
    const auto byte = static_cast<char>(file.seekg(static_cast<std::streamoff>(offset)).get() ^ 4);
    file.seekp(static_cast<std::streamoff>(offset)).put(byte);
  }
};

TEST_F(FailingDisk, DamagedOrTruncatedSegmentsGiveMissesAlsoWhileItRuns) {
  serve_bodies(40'000);
  for (const bool is_running : {true, false}) {
    restart();
    visit("/", 100, 40'000);
    is_running ? settle() : service.reset();
    for (size_t number = 0; const std::string& path : segments()) {
      const size_t size = fs::file_size(path);
      if (++number == 2) fs::resize_file(path, size / 2);
      for (size_t at = 9000; number != 2 && at < size; at += 70'000) flip_byte(path, at);
    }
    if (!is_running) restart();
    EXPECT_THAT(visit("/", 100, 40'000), AllOf(testing::Gt(20U), testing::Lt(90U)));
    EXPECT_EQ(visit("/", 100, 40'000), 0U);
  }
  EXPECT_THAT(log(), HasSubstr("has a damaged page"));
}

TEST_F(FailingDisk, NoDamageToTheIndexUndoesAPurgeOrHidesAPageFromOne) {
  origin.serve_pages({"Cache-Tag: news"});
  restart();
  for (const char* path : {"/purged", "/tagged"}) get(path);
  settle();
  purge(R"({"url": "http://site.test/purged"})");
  service.reset();
  fs::rename(dir.path("disk"), dir.path("good"));
  const std::string index = dir.read("good/index.db");
  Random random(1);
  for (int round = 0; round < 25; ++round) {
    service.reset();
    fs::remove_all(dir.path("disk"));
    fs::copy(dir.path("good"), dir.path("disk"));
    // Most of the file is unused, and each page has its rows at its end.
    const size_t page = random.bits() % (index.size() / 4096);
    round < 3 ? fs::resize_file(dir.path("disk/index.db"), index.size() * round / 3)
              : flip_byte(dir.path("disk/index.db"),
                          page * 4096 + (round % 4 == 0 ? 3 + round % 8 : 4095 - random.bits() % 20));
    start_with_disk();
    purge(R"({"tag": "news"})");
    for (const char* path : {"/purged", "/tagged"}) ASSERT_EQ(get(path).outcome(), "MISS") << round;
    await_figure("disk_up", 1);
  }
  EXPECT_THAT(log(), HasSubstr("fails its checksum; starting cold"));
}

TEST_F(FailingDisk, AStalledWriterCostsNoRequestAndPurgesAreInForceMeanwhile) {
  serve_bodies(20'000);
  restart();
  visit("/old/", 100, 20'000);
  settle();
  writer.close();
  for (int i = 0; i < 100; ++i)
    EXPECT_TRUE(get(concat("/new/", i)).body == body_of(concat("/new/", i), 20'000));
  ASSERT_EQ(writer.waiting(), 1U);
  EXPECT_LT(figure("memory_bytes"), 1'250'000);
  EXPECT_THAT(log(), HasSubstr("too slow"));
  for (const char* path : {"/old/1", "/new/1"}) {
    ask(path, {"Content-Length: 0"}, "POST").response();
    EXPECT_EQ(get(path).outcome(), "MISS");
  }
  EXPECT_EQ(get("/old/2").outcome(), "HIT");
  writer.open();
  restart();
  EXPECT_LE(visit("/old/", 100, 20'000), 1U);
}

TEST_F(FailingDisk, OnceTheWriterIsBehindPagesStopMovingUpAndPushingOutUnwrittenOnes) {
  serve_bodies(10'000);
  restart("ttl: 10s");
  visit("/changing/", 90, 10'000);
  advance(6s);
  visit("/steady/", 200, 10'000);
  advance(5s);
  ASSERT_EQ(visit("/changing/", 90, 10'000), 90U);
  settle();
  writer.close();
  for (int i = 0; i < 600; ++i) ASSERT_EQ(get(concat("/steady/", i / 3)).outcome(), "HIT");
  EXPECT_LT(figure("disk_skipped_total"), 20);
}

TEST_F(FailingDisk, AFolderThatVanishesIsReportedAndMadeAgain) {
  start("ttl: 1h", concat("cache: {snapshot_interval: 50ms, disk: ", dir.path("disk"), "}"));
  get("/");
  settle();
  fs::remove_all(dir.path("disk"));
  ASSERT_TRUE(eventually([&] { return log().find("it has vanished") != std::string::npos; }));
  EXPECT_EQ(get("/").outcome(), "HIT");
  await_figure("disk_entries", 1);
  restart();
  EXPECT_EQ(tier_of(get("/")), "HIT disk");
}

TEST_F(FailingDisk, APurgeHoldsInAFolderThatWasAwayWhileItWasMade) {
  restart();
  get("/");
  settle();
  fs::rename(dir.path("disk"), dir.path("away"));
  await_figure("disk_up", 0);
  purge(R"({"url": "http://site.test/"})");
  service.reset();
  fs::remove_all(dir.path("disk"));
  fs::rename(dir.path("away"), dir.path("disk"));
  restart();
  EXPECT_EQ(get("/").outcome(), "MISS");
}

TEST_F(FailingDisk, PurgesThatOverfillTheLogDuringAStallHoldAndCostNoOtherPage) {
  restart();
  for (const char* path : {"/0", "/kept"}) get(path);
  restart();
  writer.close();
  cache::Store& store = service->admin_worker().storage.store;
  for (tier::Tier* tier : service->admin_worker().storage.tiers) tier->follow_purges(true);
  ASSERT_TRUE(eventually([&] { return writer.waiting() > 0; }));
  store.purges().set_max_bytes(10'000);
  for (int i = 0; i < 1000; ++i)
    purge_at_once(store, {cache::Purge::Scope::url, concat("http://site.test/", i)}, Time(1000h));
  writer.open();
  restart();
  EXPECT_EQ(get("/0").outcome(), "MISS");
  EXPECT_EQ(tier_of(get("/kept")), "HIT disk");
}

TEST_F(FailingDisk, APurgeWhileTheIndexIsAwayHoldsLaterAndCostsNoOtherPage) {
  restart();
  for (const char* path : {"/purged", "/kept"}) get(path);
  service.reset();
  fs::rename(dir.path("disk/index.db"), dir.path("index.db"));
  fs::create_directory(dir.path("disk/index.db"));
  start_with_disk();
  purge(R"({"url": "http://site.test/purged"})");
  service.reset();
  fs::remove(dir.path("disk/index.db"));
  fs::rename(dir.path("index.db"), dir.path("disk/index.db"));
  restart();
  EXPECT_EQ(get("/purged").outcome(), "MISS");
  EXPECT_EQ(tier_of(get("/kept")), "HIT disk");
  restart();
  EXPECT_EQ(tier_of(get("/purged")), "HIT disk");
}

TEST_F(FailingDisk, ADiskThatHasLostTrackOfPurgesServesItsPagesAsStaleAndSaysSo) {
  restart();
  get("/");
  service.reset();
  dir.write("disk/missed-purges", "100 cut short");
  restart();
  EXPECT_EQ(tier_of(get("/")), "STALE disk");
  EXPECT_THAT(log(), HasSubstr("has missed purges"));
}

TEST_F(FailingDisk, AFolderThatIsAwayOrAnotherProgramsCostsOnlyTheTier) {
  fs::create_directory(dir.path("theirs"));
  SQLite::Database(dir.path("theirs/index.db"), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE)
      .exec("CREATE TABLE a (b)");
  const std::string theirs = dir.read("theirs/index.db");
  for (const std::string& disk : {dir.path("away/disk"), dir.path("theirs"), std::string("off")}) {
    start("ttl: 1h", concat("cache: {disk: ", disk, "}"));
    get("/");
    EXPECT_EQ(get("/").outcome(), "HIT");
    admin_post("/purge", R"({"all": true})");
  }
  EXPECT_THAT(log(), HasSubstr("cannot be written"));
  EXPECT_TRUE(dir.read("theirs/index.db") == theirs);
}

TEST_F(FailingDisk, OtherFilesInTheFolderAreLeftAloneAndASecondProcessIsRefused) {
  fs::create_directory(dir.path("disk"));
  for (const char* name : {"disk/notes", "disk/segment-01", "disk/segment-1.old"}) dir.write(name, "mine");
  dir.write("disk/index.db", patterned(9000));
  restart();
  for (const char* name : {"disk/notes", "disk/segment-01", "disk/segment-1.old"})
    EXPECT_EQ(dir.read(name), "mine");
  EXPECT_THAT([&] { const app::Service second(config::load_config(dir.path("test.yaml"))); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("cache.disk: another process is using")));
}

}  // namespace
}  // namespace herdless::test
