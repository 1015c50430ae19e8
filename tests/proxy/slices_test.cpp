#include "proxy/disk_fixture.hpp"

namespace herdless::test {
namespace {

// With 1 MiB of memory, a slice is 16 KiB.
class Slices : public DiskTest {
 protected:
  static constexpr size_t length = 3'000'000;

  Slices() {
    origin.handle([this](Render& render) { serve(render); });
  }
  ~Slices() override {
    service.reset();
    origin.forget();
  }

  static const std::string& file(int of_version) {
    static const std::array<std::string, 2> files{patterned(length), patterned(length + 7).substr(7)};
    return files.at(of_version);
  }
  void serve(Render& render) {
    const int own = version;
    Lines headers = more_headers;
    if (has_tag) headers.push_back(concat("ETag: \"v", own, '"'));
    if (render.request.header("If-None-Match") == concat("\"v", own, '"'))
      return render.reply(304, headers, "");
    const std::string range = render.request.header("Range");
    if (render.request.header("User-Agent") == "bot") return render.reply(403, {}, "no");
    if (range.empty() || !takes_ranges) return render.reply(200, headers, file(own));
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
  constexpr size_t place = size_t{16'384} * 100;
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
