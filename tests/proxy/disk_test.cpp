#include "proxy/disk_fixture.hpp"
#include "support/http2_client.hpp"

namespace herdless::test {
namespace {

class OnDisk : public DiskTest {};

TEST_F(OnDisk, TenTimesWhatMemoryHoldsIsRenderedOnceAndOutlastsARestart) {
  for (const size_t size : {3'000, 40'000}) {
    serve_bodies(size);
    const std::string prefix = concat('/', size, '/');
    const size_t count = size > 10'000 ? 250 : 600;
    restart();
    EXPECT_EQ(visit(prefix, count, size), count);
    EXPECT_EQ(visit(prefix, count, size), 0U);
    EXPECT_GT(figure("disk_hits_total"), 100);
    restart();
    EXPECT_EQ(tier_of(get(prefix + '7')), "HIT disk");
    for (int round = 0; round < 2; ++round) EXPECT_EQ(visit(prefix, count, size), 0U);
    EXPECT_LT(figure("memory_bytes"), 1'200'000);
  }
}

TEST_F(OnDisk, NoPageIsLostWhenAllOfMemoryHasYetToBeWritten) {
  serve_bodies(20'000);
  restart("ttl: 10s");
  visit("/", 40, 20'000);
  settle();
  advance(11s);
  ASSERT_EQ(visit("/", 40, 20'000), 40U);
  for (int i = 0; i < 20; ++i) {
    for (int hits = 0; hits < 3; ++hits) get(concat("/popular/", i));
    settle();
  }
  EXPECT_EQ(figure("disk_skipped_total"), 0);
  EXPECT_EQ(visit("/", 40, 20'000), 0U);
}

TEST_F(OnDisk, APopularPageMovesUpAndOneThatIsAskedForOnceDoesNot) {
  serve_bodies(40'000);
  restart();
  visit("/", 100, 40'000);
  settle();
  service->admin_worker().storage.store.evict(16'384);
  const int64_t evictions = figure("evictions_total");
  std::string cold;
  for (int i = 0; tier_of(get(cold = concat('/', i))) != "HIT disk"; ++i) ASSERT_LT(i, 100);
  EXPECT_EQ(figure("evictions_total"), evictions);
  const Message part = get(cold, {"Range: bytes=1000-1009"});
  EXPECT_EQ(part.body, body_of(cold, 40'000).substr(1000, 10));
  EXPECT_EQ(tier_of(get(cold)), "HIT");
}

TEST_F(OnDisk, AHerdOnAPageThatOnlyTheDiskHasRendersNothing) {
  serve_bodies(190'000);
  restart();
  get("/");
  restart();
  std::vector<Wire> clients;
  while (clients.size() < 50) clients.push_back(ask("/"));
  EXPECT_THAT(bodies(responses(clients)), ElementsAre(Pair(body_of("/", 190'000), 50)));
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(OnDisk, LargePagesThatAreReadAtOnceStayWithinMemory) {
  constexpr size_t size = 1'500'000;
  serve_bodies(size);
  restart_with_mib(64);
  visit("/", 12, size);
  restart_with_mib(8);
  std::vector<Wire> clients;
  while (clients.size() < 12) clients.push_back(ask(concat('/', clients.size())));
  await_figure("disk_hits_total", 12);
  EXPECT_LT(figure("memory_bytes"), 11 << 20);
  for (size_t i = 0; i < clients.size(); ++i)
    EXPECT_TRUE(clients[i].response().body == body_of(concat('/', i), size)) << i;
  EXPECT_EQ(origin.renders(), 12U);
}

TEST_F(OnDisk, APageThatIsSentInPiecesKeepsItsRangesAndItsCompressedForm) {
  const std::string body = body_of("/", 300'000);
  origin.handle([&](Render& render) { render.reply(200, {"Content-Type: text/html"}, body); });
  restart_with_mib(8);
  ASSERT_TRUE(eventually([&] { return get("/", {"Accept-Encoding: gzip"}).has("Content-Encoding"); }));
  const std::string gzipped = get("/", {"Accept-Encoding: gzip"}).body;
  restart_with_mib(8);
  // Other requests hold the overdraft and the whole share.
  cache::Reservation taken(service->admin_worker().storage.store.memory().transit(), "",
                           cache::Purpose::tier_read);
  ASSERT_TRUE(taken.try_resize(size_t{3} << 20U, cache::Need::whole));
  cache::Reservation share(service->admin_worker().storage.store.memory().transit(), "",
                           cache::Purpose::response);
  share.resize(size_t{3} << 20U);
  EXPECT_TRUE(get("/").body == body);
  EXPECT_EQ(get("/", {"Range: bytes=200000-200009"}).body, body.substr(200'000, 10));
  const Message compressed = get("/", {"Accept-Encoding: gzip"});
  EXPECT_EQ(tier_of(compressed) + compressed.header("Content-Encoding"), "HIT diskgzip");
  EXPECT_TRUE(compressed.body == gzipped);
  EXPECT_EQ(figure("entries"), 0);
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(OnDisk, AConnectionThatLeavesManyPicturesUnreadCostsOthersNoHit) {
  serve_bodies(100'000);
  restart_with_mib(64);
  visit("/", 100, 100'000);
  visit("/other/", 10, 100'000);
  uses_http2 = true;
  restart_with_mib(4);
  const Wire wire(service->addresses().front());
  Http2Client greedy(wire.descriptor());
  for (int i = 0; i < 100; ++i) greedy.open(Http2Client::request(concat('/', i)));
  ASSERT_TRUE(greedy.wait_until([&] { return !greedy.streams[1].heads.empty(); }));
  ASSERT_TRUE(eventually([&] { return figure("disk_hits_total") >= 20; }));
  EXPECT_EQ(visit("/other/", 10, 100'000), 0U);
  EXPECT_EQ(origin.renders(), 110U);
}

TEST_F(OnDisk, HalvingMemoryLosesNoPageThatHasYetToBeWritten) {
  serve_bodies(50'000);
  restart_with_mib(8, "ttl: 10s");
  visit("/", 130, 50'000);
  advance(11s);
  ASSERT_EQ(visit("/", 130, 50'000), 130U);
  EXPECT_EQ(reload("ttl: 10s", cache_of_mib(4)).status(), 200);
  EXPECT_EQ(figure("disk_skipped_total"), 0);
  EXPECT_EQ(visit("/", 130, 50'000), 0U);
}

TEST_F(OnDisk, APageKeepsItsAgeThroughDowntimeAndAClockThatIsSetBack) {
  origin.serve_pages({"Cache-Control: max-age=100", "Age: 5"});
  restart("");
  get("/");
  advance(10s);
  for (const auto& [wall, age] : {std::pair(20, "35"), {-3600, "35"}, {-3590, "45"}}) {
    service.reset();
    wall_seconds = wall;
    restart("");
    EXPECT_EQ(get("/").header("Age"), age);
  }
}

TEST_F(OnDisk, AnExpiredPageIsServedStaleRevalidatedOrKeptForAFailure) {
  origin.handle([](Render& render) {
    const bool is_lenient = render.request.target() == "/lenient";
    if (!render.request.has("If-None-Match"))
      return render.page({"ETag: \"a\"", is_lenient ? "Cache-Control: max-age=10, stale-while-revalidate=60"
                                                    : "Cache-Control: max-age=10"});
    render.reply(render.request.target() == "/failing" ? 503 : 304, {"ETag: \"a\""}, "");
  });
  restart("stale_while_revalidate: 0");
  for (const char* path : {"/unchanged", "/failing"}) get(path);
  restart("");
  get("/lenient");
  advance(30s);
  restart("");
  EXPECT_EQ(tier_of(get("/lenient")), "STALE disk");
  EXPECT_TRUE(eventually([&] { return get("/lenient").outcome() == "HIT"; }));
  const Message revalidated = get("/unchanged");
  EXPECT_EQ(revalidated.outcome() + revalidated.body, "REVALIDATEDrender 1");
  const Message kept = get("/failing");
  EXPECT_EQ(tier_of(kept) + kept.body, "STALE-ERROR diskrender 2");
}

TEST_F(OnDisk, APageIsRefreshedEarlyFromItsStoredRenderTime) {
  restart("ttl: 60s");
  origin.gate.close();
  Wire first = ask("/");
  await_held(1);
  advance(5s);
  origin.gate.open();
  first.response();
  advance(59'999ms);
  restart("ttl: 60s, beta: 100");
  EXPECT_EQ(tier_of(get("/")), "EARLY disk");
  EXPECT_TRUE(eventually([&] { return get("/").body == "render 2"; }));
}

TEST_F(OnDisk, EachVariantComesBackToThoseWhoMayHaveIt) {
  origin.handle([](Render& render) {
    const std::string path = render.request.target();
    render.reply(200,
                 {"Vary: Accept-Language", path == "/public" ? "Cache-Control: public, max-age=600"
                                           : path == "/me"   ? "Cache-Control: private"
                                                             : "A: b"},
                 concat(path, render.request.header("Accept-Language"), render.request.header("Cookie")));
  });
  restart();
  for (int i = 0; i < 10; ++i) get("/", {concat("Accept-Language: l", i)});
  get("/public");
  get("/me", {"Accept-Language: secret"});
  get("/members", {"Cookie: session=secret"});
  restart();
  for (const int i : {4, 9, 0}) {
    const Message answer = get("/", {concat("Accept-Language: l", i)});
    EXPECT_EQ(tier_of(answer) + answer.body, concat("HIT disk/l", i));
  }
  EXPECT_EQ(get("/", {"Accept-Language: other"}).outcome(), "MISS");
  EXPECT_EQ(get("/", {"Accept-Language: l1", "Cookie: session=a"}).body, "/l1session=a");
  EXPECT_EQ(tier_of(get("/public", {"Cookie: session=a"})), "HIT disk");
  EXPECT_EQ(tier_of(ask("/", {"Accept-Language: l2"}, "HEAD").read_head()), "HIT disk");
  service.reset();
  for (const std::string& path : segments()) EXPECT_THAT(read_file(path), Not(HasSubstr("secret")));
}

TEST_F(OnDisk, CompressedFormsAreKeptToo) {
  origin.handle(
      [](Render& render) { render.reply(200, {"Content-Type: text/html"}, std::string(50'000, 'x')); });
  restart();
  get("/");
  restart();
  ASSERT_TRUE(eventually([&] { return get("/", {"Accept-Encoding: gzip"}).has("Content-Encoding"); }));
  restart();
  const Message answer = get("/", {"Accept-Encoding: br"});
  EXPECT_EQ(tier_of(answer) + answer.header("Content-Encoding"), "HIT diskbr");
  EXPECT_EQ(figure("compressions_total"), 0);
}

TEST_F(OnDisk, ACopyThatWasReplacedOrHasBecomePrivateDoesNotComeBack) {
  restart();
  for (const char* path : {"/refreshed", "/private"}) get(path);
  restart();
  EXPECT_THAT(admin_get("/entry?url=http://site.test/private").body, HasSubstr("ttl_seconds"));
  admin_post("/refresh", R"({"url": "http://site.test/refreshed"})");
  origin.serve_pages({"Cache-Control: private"});
  admin_post("/refresh", R"({"url": "http://site.test/private"})");
  serve_bodies(40'000);
  visit("/", 60, 40'000);
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(get("/refreshed").body, "render 3");
    EXPECT_THAT(get("/private").body, Not("render 2"));
    restart();
  }
}

TEST_F(OnDisk, EveryKindOfPurgeMeetsPagesThatOnlyTheDiskHasAndOutlastsACrash) {
  origin.handle([](Render& render) {
    const std::string path = render.request.target();
    render.page({path == "/tagged" ? "Cache-Tag: a, News" : "Cache-Tag: b",
                 path == "/image" ? "Content-Type: image/png" : "A: b"});
  });
  const Lines purged{"/url", "/%d0%bf", "/prefix/a", "/prefix/b", "/tagged", "/image", "/written"};
  const std::string allowed = "purge: {allow: [127.0.0.1]}";
  for (const bool crashes : {false, true}) {
    restart();
    purge(R"({"all": true})");
    for (const std::string& path : purged) get(path);
    for (const char* path : {"/soft", "/kept"}) get(path);
    start_with_disk("ttl: 1h", "64MiB", allowed);
    get("/prefix/b");
    ask("/written", {"Content-Length: 0"}, "POST").response();
    EXPECT_THAT(purge(R"({"url": "http://site.test/url"})").body, HasSubstr("\"purged\":1"));
    EXPECT_THAT(purge(R"({"url": "http://site.test/%D0%BF"})").body, HasSubstr("\"purged\":1"));
    EXPECT_THAT(purge(R"({"prefix": "http://site.test/prefix/"})").body, HasSubstr("\"purged\":2"));
    EXPECT_THAT(purge(R"({"tag": "NEWS"})").body, HasSubstr("\"purged\":1"));
    EXPECT_EQ(ask("/", {"X-Url: .*", "X-Host: .*", "X-Content-Type: image"}, "BAN").response().status(), 200);
    purge(R"({"url": "http://site.test/soft", "soft": true})");
    if (crashes) crash(), restart();
    for (const std::string& path : purged) EXPECT_EQ(get(path).outcome(), "MISS") << path;
    EXPECT_EQ(tier_of(get("/soft")), "STALE disk");
    EXPECT_EQ(tier_of(get("/kept")), "HIT disk");
    restart();
    for (const std::string& path : purged) EXPECT_EQ(tier_of(get(path)), "HIT disk") << path;
  }
}

TEST_F(OnDisk, ACrawlNeitherFlushesAFullDiskNorWritesToIt) {
  serve_bodies(20'000);
  restart("ttl: 1h", "4MiB");
  visit("/page/", 100, 20'000);
  visit("/crawl/", 200, 20'000);
  settle();
  const int64_t written = figure("disk_written_bytes_total");
  visit("/crawl/more/", 600, 20'000);
  settle();
  EXPECT_EQ(figure("disk_written_bytes_total"), written);
  EXPECT_LE(visit("/page/", 100, 20'000), 6U);

  // Pages that are asked for again do get in.
  for (int round = 0; round < 3; ++round) visit("/new/", 100, 20'000);
  EXPECT_LE(visit("/new/", 100, 20'000), 6U);
}

TEST_F(OnDisk, CostlyPagesOutstayCheapOnesAndTheFolderKeepsItsSize) {
  origin.handle([this](Render& render) {
    if (render.request.target().starts_with("/slow")) advance(2s);
    render.reply(200, {"Cache-Tag: a, b"}, body_of(render.request.target(), 10'000));
  });
  restart("ttl: 1h", "2MiB");
  visit("/slow/", 30, 10'000);
  visit("/quick/", 30, 10'000);
  for (int batch = 0; batch < 30; ++batch) {
    for (int round = 0; round < 2; ++round) visit(concat("/flood/", batch, '/'), 20, 10'000);
    EXPECT_LE(folder_bytes(), size_t{2} << 20U);
  }
  restart("ttl: 1h", "2MiB");
  EXPECT_EQ(visit("/slow/", 30, 10'000), 0U);
  EXPECT_GE(visit("/quick/", 30, 10'000), 25U);
  restart("ttl: 1h", "1MiB");
  settle();
  EXPECT_LE(folder_bytes(), size_t{1} << 20U);
  origin.forget();
}

TEST_F(OnDisk, RewritingOnePagePushesNoOtherOut) {
  serve_bodies(20'000);
  restart("ttl: 24h", "4MiB");
  visit("/", 100, 20'000);
  for (int round = 0; round < 300; ++round) {
    purge(R"({"url": "http://site.test/busy/0"})");
    visit("/busy/", 1, 20'000);
    settle();
  }
  EXPECT_GT(figure("disk_written_bytes_total"), 7'000'000);
  restart("ttl: 24h", "4MiB");
  EXPECT_EQ(visit("/", 100, 20'000), 0U);
}

}  // namespace
}  // namespace herdless::test
