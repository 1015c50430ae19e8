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
    if (range.empty() || !takes_ranges) return render.reply(200, headers, file(own));
    if (range_status != 206) return render.reply(range_status, {}, "no");
    const size_t first = std::stoul(range.substr(6));
    const size_t last = std::min(std::stoul(range.substr(range.find('-') + 1)), length - 1);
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

  Lines more_headers{"Cache-Tag: video"};
  std::atomic<int> version{0};
  std::atomic<bool> has_tag{true};
  std::atomic<bool> takes_ranges{true};
  std::atomic<bool> cuts_off{false};
  std::atomic<int> range_status{206};
  std::atomic<size_t> ranged_bytes{0};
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
  expect_part(1'000'000, 10);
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
  cuts_off = true;
  expect_part(1'000'000, 200'000);
  range_status = 503;
  EXPECT_EQ(ask_for(2'000'000, 10).response().status(), 503);
  expect_part(1'000'000, 200'000);
  range_status = 403;
  const Message refused = ask_for(2'000'000, 10).response();
  EXPECT_EQ(concat(refused.status(), refused.outcome(), refused.body), "403BYPASSno");
}

TEST_F(Slices, WarmingFetchesAllOfThem) {
  restart();
  EXPECT_EQ(admin_post("/refresh", R"({"url": "http://site.test/file"})").status(), 200);
  restart();
  EXPECT_TRUE(get("/file").body == file(0));
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Slices, AFileLargerThanTheDiskIsStillServedWhole) {
  restart("ttl: 1h", "1MiB");
  for (int round = 0; round < 3; ++round) EXPECT_TRUE(get("/file").body == file(0));
  EXPECT_LE(folder_bytes(), size_t{1} << 20U);
}

}  // namespace
}  // namespace herdless::test
