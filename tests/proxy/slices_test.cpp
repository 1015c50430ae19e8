#include "cache/compress/gunzip.hpp"
#include "proxy/disk_fixture.hpp"
#include "support/http2_client.hpp"

namespace herdless::test {
namespace {

// With 1 MiB of memory, a slice is 16 KiB.
class Slices : public DiskTest {
 protected:
  static constexpr size_t length = 3'000'000;
  static constexpr size_t slice = 16'384;

  Slices() {
    origin.handle([this](Render& render) { serve(render); });
  }
  ~Slices() override {
    service.reset();
    origin.forget();
  }

  static const std::string& file(int of_version) {
    static const std::array<std::string, 2> files{patterned(length), patterned(length + 7).substr(7)};
    return files.at(of_version % 2);
  }
  void serve(Render& render) {
    const int own = render.number > last_render_of_version ? version + 1 : version.load();
    Lines headers = more_headers;
    if (has_tag) headers.push_back(concat("ETag: \"v", own, '"'));
    if (render.request.header("If-None-Match") == concat("\"v", own, '"'))
      return render.reply(304, headers, "");
    const std::string range = render.request.header("Range");
    if (render.request.header("User-Agent") == "bot") return render.reply(403, {}, "no");
    if (range.empty() || !takes_ranges) return render.reply(200, headers, file(own));
    shared_ranges += std::stoul(range.substr(6)) % slice == 0 ? 1 : 0;
    if (range_status != 206) return render.reply(range_status, {"Retry-After: 30"}, "no");
    const size_t first = std::stoul(range.substr(6));
    const size_t last =
        std::min({std::stoul(range.substr(range.find('-') + 1)), length - 1, first + longest_range - 1});
    headers.push_back(concat("Content-Range: bytes ", first, '-', last, '/', length));
    ranged_bytes += last - first + 1;
    const std::string text = response_text(206, headers, file(own).substr(first, last - first + 1));
    const size_t early = text.size() - (last - first) + 100;
    render.wire.send(text.substr(0, early));
    origin.body_gate.pass();
    if (!cuts_off.exchange(false)) return void(render.wire.send(text.substr(early)));
    render.wire.finish_writing();
  }
  Wire ask_for(size_t first, size_t size) const {
    return ask("/file", {concat("Range: bytes=", first, '-', first + size - 1)});
  }
  Message expect_part(size_t first, size_t size, int of_version = 0) const {
    Message answer = ask_for(first, size).response();
    EXPECT_EQ(answer.header("Content-Range"), concat("bytes ", first, '-', first + size - 1, '/', length));
    EXPECT_TRUE(answer.body == file(of_version).substr(first, size)) << first;
    return answer;
  }

  // Leaves the outline and the first few slices.
  void begin_file() const {
    expect_part(0, 10);
    ASSERT_TRUE(eventually(
        [&] { return service->figures().origins.front().active == 0 && origin.open_connections() == 0; }));
  }

  Lines more_headers{"Cache-Tag: video", "Accept-Ranges: bytes"};
  std::atomic<int> version{0};
  std::atomic<size_t> last_render_of_version{SIZE_MAX};
  std::atomic<size_t> shared_ranges{0};
  std::atomic<bool> has_tag{true};
  std::atomic<bool> takes_ranges{true};
  std::atomic<bool> cuts_off{false};
  std::atomic<int> range_status{206};
  std::atomic<size_t> ranged_bytes{0};
  std::atomic<size_t> longest_range{length};
};

TEST_F(Slices, AWholeFileIsFetchedOnceAndThenComesFromTheDisk) {
  restart();
  EXPECT_TRUE(get("/file").body == file(0));
  restart();
  const Message again = get("/file");
  EXPECT_TRUE(again.body == file(0));
  EXPECT_EQ(tier_of(again), "HIT disk");
  Random random(1);
  for (int i = 0; i < 20; ++i) expect_part(random.bits() % 2'000'000, 1 + random.bits() % 100'000);
  EXPECT_EQ(get("/file", {"Range: bytes=-5"}).body, file(0).substr(length - 5));
  EXPECT_EQ(get("/file", {"Range: bytes=3000000-"}).status(), 416);
  EXPECT_EQ(get("/file", {"If-None-Match: \"v0\""}).status(), 304);
  EXPECT_EQ(ask("/file", {}, "HEAD").read_head().header("Content-Length"), concat(length));
  EXPECT_THAT(admin_get("/entry?url=http://site.test/file").body, HasSubstr("\"bytes\":3000000"));
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Slices, PlayersThatSeekToOnePlaceShareOneSmallRangeAndGetItsFirstByteAtOnce) {
  restart();
  origin.body_gate.close();
  constexpr size_t place = slice * 100;
  std::vector<Wire> players;
  while (players.size() < 50) players.push_back(ask_for(place, 30'000));
  for (Wire& player : players) {
    EXPECT_EQ(player.read_head().status(), 206);
    // An HTTP/2 client of these tests gives a body only once it is whole.
    if (!uses_http2) {
      EXPECT_EQ(player.read(50), file(0).substr(place, 50));
    }
  }
  origin.body_gate.open();
  for (Wire& player : players)
    EXPECT_TRUE(player.read(uses_http2 ? 30'000 : 29'950) ==
                file(0).substr(place + (uses_http2 ? 0 : 50), uses_http2 ? 30'000 : 29'950));
  EXPECT_EQ(origin.renders(), 2U);
  EXPECT_EQ(ranged_bytes, 32'768U);
  EXPECT_THAT(expect_part(2'500'000, 10).header("Cache-Status"), HasSubstr("fwd=partial"));
}

TEST_F(Slices, TwoVersionsAreNeverMixed) {
  restart();
  expect_part(1'000'000, 100'000);
  version = 1;
  // The head has gone by the time that the change shows.
  const Message broken = ask_for(1'000'000, 500'000).response();
  EXPECT_FALSE(broken.complete);
  EXPECT_TRUE(file(0).substr(1'000'000).starts_with(broken.body));
  expect_part(1'000'000, 500'000, 1);

  restart();
  version = 0;
  EXPECT_EQ(expect_part(2'000'000, 10, 0).header("ETag"), "\"v0\"");
  expect_part(1'000'000, 500'000, 0);
}

TEST_F(Slices, ARevalidationKeepsThemAndAPurgeDoesNot) {
  restart("ttl: 10s, stale_while_revalidate: 0");
  expect_part(1'000'000, 50'000);
  const size_t bytes = ranged_bytes;
  advance(20s);
  EXPECT_EQ(expect_part(1'000'000, 50'000).outcome(), "REVALIDATED");
  EXPECT_EQ(ranged_bytes, bytes);
  for (const char* order : {R"({"url": "http://site.test/file"})", R"({"tag": "video"})"}) {
    restart();
    purge(order);
    EXPECT_EQ(figure("disk_entries") + figure("entries"), 0);
    EXPECT_EQ(expect_part(1'000'000, 50'000).outcome(), "MISS");
  }
}

TEST_F(Slices, AnOriginThatIgnoresRangesStillWorksAndSendsTheFileOnce) {
  takes_ranges = false;
  restart();
  for (const size_t first : {2'000'000, 100, 2'900'000, 1'000'000}) expect_part(first, 40'000);
  EXPECT_TRUE(get("/file").body == file(0));
  // The second request is the one that finds it out.
  EXPECT_LE(origin.renders(), 2U);
}

TEST_F(Slices, AFileWhoseVersionCannotBeToldOrThatIsPrivateIsOnlyRelayed) {
  has_tag = false;
  restart();
  EXPECT_THAT(get("/file").header("Cache-Status"), HasSubstr("too-large"));
  has_tag = true;
  more_headers = {"Cache-Control: private"};
  restart();
  expect_part(1'000'000, 10);
  EXPECT_TRUE(get("/file").body == file(0));
  settle();
  EXPECT_EQ(figure("disk_entries"), 0);
}

TEST_F(Slices, ARangeThatIsCutOffIsAskedForAgainAndOneThatFailsIsAnError) {
  restart();
  begin_file();
  cuts_off = true;
  expect_part(1'000'000, 200'000);
  range_status = 503;
  const size_t before = origin.renders();
  for (int i = 0; i < 20; ++i) {
    const Message failed = ask_for(2'000'000, 10).response();
    EXPECT_EQ(concat(failed.status(), ' ', failed.header("Retry-After")), "503 30");
  }
  EXPECT_EQ(origin.renders() - before, 3U);
  EXPECT_EQ(get("/file").status(), 503);
  expect_part(1'000'000, 200'000);
}

TEST_F(Slices, AFileThatWasOnlyBegunIsSentWholeWhateverBecomesOfRanges) {
  const std::vector<std::function<void()>> troubles{[&] { longest_range = 100'001; },
                                                    [&] { range_status = 403; }, [&] { version = 1; }};
  restart();
  for (const auto& trouble : troubles) {
    purge(R"({"all": true})");
    origin.close_connections();
    begin_file();
    trouble();
    const size_t before = ranged_bytes;
    EXPECT_TRUE(get("/file").body == file(version));
    EXPECT_LE(ranged_bytes - before, length);
    range_status = 206;
  }
}

TEST_F(Slices, OneClientsRefusalIsNotAnothersAndAWaitHasItsLimit) {
  restart();
  begin_file();
  origin.gate.close();
  Wire bot = ask("/file", {"User-Agent: bot"});
  await_held(1);
  std::vector<Wire> others = park(1, "/file");
  origin.gate.open();
  EXPECT_EQ(bot.response().status(), 403);
  EXPECT_TRUE(others.front().response().body == file(0));

  purge(R"({"all": true})");
  restart();
  begin_file();
  // Only now, since on a busy machine a wait that is meant to succeed takes longer.
  ASSERT_EQ(reload("ttl: 1h, wait_timeout: 100ms", cache_with_disk()).status(), 200);
  origin.gate.close();
  EXPECT_EQ(ask_for(2'000'000, 10).response().status(), 504);
  origin.gate.open();
}

TEST_F(Slices, AFragmentPastMaxObjectStillFillsItsPage) {
  origin.handle([this](Render& render) {
    render.request.target() == "/file"
        ? serve(render)
        : render.reply(200, {"Content-Type: text/html"}, "<esi:include src=\"/file\"/>");
  });
  restart("ttl: 1h, esi: always");
  for (int round = 0; round < 2; ++round) EXPECT_TRUE(get("/").body == file(0));
}

TEST_F(Slices, PagesThatIncludeOneLargeFragmentAtOnceShareItsRender) {
  origin.handle([this](Render& render) {
    if (render.request.target() != "/file")
      return render.reply(200, {"Content-Type: text/html"}, "<esi:include src=\"/file\"/>");
    origin.body_gate.pass();
    serve(render);
  });
  start("ttl: 1h, esi: always, wait_timeout: 60s",
        concat("cache: {max_memory: 64MiB, max_object: 1MiB, disk: {path: ", dir.path("disk"), "}}\n"));
  await_figure("disk_up", 1);
  origin.body_gate.close();
  std::vector<Wire> views;
  while (views.size() < 6) views.push_back(ask("/"));
  ASSERT_TRUE(eventually([&] { return origin.body_gate.waiting() > 0; }));
  origin.body_gate.open();
  // A page may wait for memory that an unread one holds, so all are read at once.
  std::vector<std::jthread> readers;
  readers.reserve(views.size());
  for (Wire& view : views) readers.emplace_back([&view] { EXPECT_TRUE(view.response().body == file(0)); });
  readers.clear();
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Slices, ViewersOfASlowFileHoldNoSlotAtTheOrigin) {
  start_with_disk("ttl: 1h", "64MiB", "origin: {url: ORIGIN, max_concurrency: 4}");
  await_figure("disk_up", 1);
  begin_file();
  origin.body_gate.close();
  std::vector<Wire> viewers;
  for (size_t i = 1; i <= 30; ++i) {
    viewers.push_back(ask_for(i * 5 * slice, 1000));
    ASSERT_EQ(viewers.back().read_head().status(), 206);
  }
  EXPECT_TRUE(eventually([&] { return service->figures().origins.front().active == 0; }));
  origin.body_gate.open();
}

TEST_F(Slices, ClientsOfARefusedSliceAreNotServedInSeries) {
  restart();
  begin_file();
  for (const int status : {403, 429}) {
    range_status = status;
    shared_ranges = 0;
    origin.gate.close();
    const size_t first = status / 4 * slice + 1;
    std::vector<Wire> clients = park(40, "/file", {concat("Range: bytes=", first, '-', first + 9)});
    origin.gate.open();
    for (const Message& answer : responses(clients)) EXPECT_EQ(answer.status(), status);
    EXPECT_EQ(shared_ranges, 2U);
  }
}

TEST_F(Slices, ASeekWhoseBodyStallsEndsAtTheTimeoutAndIsNotRepeated) {
  restart();
  begin_file();
  ASSERT_EQ(reload("ttl: 1h", cache_with_disk() + "origin: {url: ORIGIN, response_timeout: 300ms}").status(),
            200);
  origin.body_gate.close();
  std::vector<Wire> viewers;
  for (size_t i = 1; i <= 20; ++i) viewers.push_back(ask_for(i * 5 * slice, 1000));
  for (const Message& answer : responses(viewers)) EXPECT_FALSE(answer.status() == 206 && answer.complete);
  EXPECT_LE(shared_ranges, 20U);
  origin.body_gate.open();
}

TEST_F(Slices, AnOpenResponseFinishesTheFileWhenTheOtherReplicasHaveAnotherVersion) {
  restart();
  expect_part(100 * slice, 10 * slice);
  last_render_of_version = origin.renders() + 1;
  EXPECT_TRUE(get("/file").body == file(0));
}

TEST_F(Slices, ADownloadOutlastsAPurgeAndAReloadAndTheNextClientGetsTheNewFile) {
  restart();
  begin_file();
  origin.body_gate.close();
  Wire client = ask("/file");
  Message answer = client.read_head();
  version = 1;
  purge(R"({"tag": "video"})");
  ASSERT_EQ(reload("ttl: 1h", "cache: {max_memory: 1MiB, max_object: 200KiB}").status(), 200);
  origin.body_gate.open();
  client.read_body(answer, false);
  EXPECT_TRUE(answer.body == file(0));
  EXPECT_TRUE(get("/file").body == file(1));
}

TEST_F(Slices, ClientsThatStopReadingHoldUpNobody) {
  restart();
  std::vector<Wire> stalled;
  while (stalled.size() < 3) {
    stalled.push_back(ask("/file"));
    ASSERT_EQ(stalled.back().read_head().status(), 200);
  }
  EXPECT_TRUE(get("/file").body == file(0));
  stalled.clear();
  const cache::Transit& transit = service->admin_worker().storage.store.memory().transit();
  EXPECT_TRUE(
      eventually([&] { return transit.used(cache::Purpose::response) == 0 && figure("flights") == 0; }));
}

TEST_F(Slices, APausedViewerHoldsNoRoomThatFillsNeed) {
  start("ttl: 1h", cache_of_mib(48) + "listen: {address: '127.0.0.1:0', http2: true}");
  await_figure("disk_up", 1);
  const Wire wire(service->addresses().front());
  Http2Client viewer(wire.descriptor());
  const int32_t id = viewer.open(Http2Client::request("/file"));
  // The stream's window of 1 MiB ends within the second slice.
  ASSERT_TRUE(viewer.wait_until([&] { return viewer.streams[id].body.size() == size_t{1} << 20U; }));
  const cache::Transit& transit = service->admin_worker().storage.store.memory().transit();
  EXPECT_TRUE(eventually(
      [&] { return transit.used(cache::Purpose::fill) + transit.used(cache::Purpose::large_fill) == 0; }));
  EXPECT_TRUE(viewer.response(id).body == file(0));
}

TEST_F(Slices, AHeadNeedsNoSliceAndIfRangeIsJudgedByTheOutline) {
  restart();
  begin_file();
  EXPECT_EQ(ask("/file", {}, "HEAD").read_head().header("Content-Length"), concat(length));
  EXPECT_EQ(origin.renders(), 1U);
  const std::string range = "Range: bytes=2000000-2000009";
  EXPECT_EQ(get("/file", {range, "If-Range: \"v0\""}).body, file(0).substr(2'000'000, 10));
  EXPECT_TRUE(get("/file", {range, "If-Range: \"old\""}).body == file(0));
}

TEST_F(Slices, TextThatTheOriginWouldCompressGoesOutInGzip) {
  more_headers = {"Content-Type: application/json", "Vary: Accept-Encoding"};
  start("ttl: 1h",
        concat("cache: {max_memory: 32MiB, max_object: 1MiB, disk: {path: ", dir.path("disk"), "}}\n"));
  await_figure("disk_up", 1);
  for (int round = 0; round < 2; ++round) {
    const Message answer = get("/file", {"Accept-Encoding: gzip"});
    EXPECT_EQ(answer.header("Content-Encoding"), "gzip");
    EXPECT_TRUE(cache::gunzip(answer.body, 2 * length) == file(0));
  }
  EXPECT_TRUE(get("/file").body == file(0));
  expect_part(1'000'000, 10);
}

TEST_F(Slices, WarmingFetchesAllOfThemEvenIntoAFullDisk) {
  serve_bodies(40'000);
  restart("ttl: 1h", "8MiB");
  visit("/crawl/", 250, 40'000);
  origin.handle([this](Render& render) { serve(render); });
  EXPECT_THAT(admin_post("/refresh", R"({"url": "http://site.test/file"})").body,
              HasSubstr("\"stored\":true"));
  restart("ttl: 1h", "8MiB");
  EXPECT_TRUE(get("/file").body == file(0));
  EXPECT_EQ(origin.renders(), 251U);
}

TEST_F(Slices, AFileLargerThanTheDiskIsServedWholeAndTakesLittleOfIt) {
  restart("ttl: 1h", "1MiB");
  for (int round = 0; round < 3; ++round) EXPECT_TRUE(get("/file").body == file(0));
  EXPECT_LE(figure("disk_written_bytes_total"), 200'000);
}

}  // namespace
}  // namespace herdless::test
