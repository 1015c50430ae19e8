#include <zlib.h>

#include "proxy/warm/sitemap_text.hpp"
#include "support/proxy_test.hpp"

#include <nlohmann/json.hpp>

namespace herdless::test {

class Warming : public ProxyTest {
 protected:
  void await_renders(size_t count) const {
    ASSERT_TRUE(eventually([&] { return origin.renders() >= count && figure("flights") == 0; }));
    EXPECT_EQ(origin.renders(), count);
  }

  void serve_documents(const std::map<std::string, std::string>& documents) {
    origin.handle([documents](Render& render) {
      const auto found = documents.find(render.request.target());
      if (found == documents.end()) return render.page();
      if (found->second.starts_with('/')) return render.reply(301, {"Location: " + found->second}, "");
      render.reply(200, {}, found->second);
    });
  }

  std::string gzipped(const std::string& text) const {
    gzFile file = gzopen(dir.path("packed").c_str(), "wb");
    gzwrite(file, text.data(), static_cast<unsigned>(text.size()));
    gzclose(file);
    return dir.read("packed");
  }
};

TEST_F(Warming, AUrlIsFetchedAtStartAndAgainJustBeforeEachExpiry) {
  start("ttl: 60s", "warm: [{url: 'http://site.test/a'}]");
  for (size_t render = 1; render <= 3; ++render) {
    await_renders(render);
    advance(58'900ms);
    const Message visit = get("/a");
    EXPECT_EQ(visit.body, concat("render ", render));
    EXPECT_EQ(visit.outcome(), "HIT");
    advance(1s);
  }
}

TEST_F(Warming, EveryRefreshesAPageThatIsStillFresh) {
  start("ttl: 1h", "warm: [{url: 'https://site.test/a', every: 10s}]");
  await_renders(1);
  advance(11s);
  await_renders(2);
  EXPECT_EQ(origin.request(2).header("X-Forwarded-Proto"), "https");
}

TEST_F(Warming, AnIndexIsFollowedAndOnlyTheOriginIsContacted) {
  const TestOrigin stranger;
  const std::string foreign = "<loc>" + stranger.url() + "/x</loc>";
  serve_documents({
      {"/sitemap.xml", "/index.xml"},
      {"/index.xml",
       "<?xml version='1.0'?><sitemapindex><sitemap><loc>http://site.test/index.xml</loc></sitemap>"
       "<sitemap><loc>http://site.test/one.xml.gz</loc></sitemap><sitemap>" +
           foreign + "</sitemap></sitemapindex>"},
      {"/one.xml.gz", gzipped("<s:urlset><s:url><s:loc>\n http://site.test/a?b=1&amp;c=2 </s:loc></s:url>"
                              "<url><loc><![CDATA[http://site.test/caf\xC3\xA9]]></loc></url><url>" +
                              foreign + "</url></s:urlset>")},
  });
  start("ttl: 60s", "warm: [{sitemap: 'http://site.test/sitemap.xml', every: 1h}]");
  await_figure("entries", 2);
  EXPECT_EQ(get("/a?b=1&c=2").outcome(), "HIT");
  EXPECT_EQ(get("/caf%C3%A9").outcome(), "HIT");
  EXPECT_EQ(origin.renders(), 5U);
  EXPECT_EQ(stranger.connections(), 0U);
  EXPECT_THAT(log(), HasSubstr("left out 2 URLs"));
}

TEST_F(Warming, ABadSitemapIsAnErrorThatNamesItsCause) {
  serve_documents({{"/html", "<html></html>"},
                   {"/cut", "<urlset><url>"},
                   {"/cut.gz", gzipped("http://site.test/a-long-name").substr(0, 30)},
                   {"/empty", "<urlset/>"},
                   {"/circle", "/circle"},
                   {"/huge", gzipped(std::string(60 << 20, ' '))}});
  start();
  for (const auto& [path, cause] : std::map<std::string, std::string>{{"/html", "neither a urlset"},
                                                                      {"/cut", "not XML"},
                                                                      {"/cut.gz", "cut short"},
                                                                      {"/empty", "lists no page"},
                                                                      {"/circle", "in a circle"},
                                                                      {"/huge", "larger than 50 MiB"}}) {
    EXPECT_THAT(admin_post("/sitemap", R"({"url": "http://site.test)" + path + "\"}").body, HasSubstr(cause));
  }
}

TEST_F(Warming, ASitemapThatIsAnEndlessStreamTimesOut) {
  origin.handle([](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nContent-Length: 9\r\n\r\n");
  });
  start("ttl: 60s", "origin: {url: 'ORIGIN', response_timeout: 200ms}");
  EXPECT_EQ(admin_post("/sitemap", R"({"url": "http://site.test/s"})").status(), 502);
}

TEST_F(Warming, RefreshReplacesEveryStoredVariant) {
  origin.serve_pages({"Vary: Accept-Language, Accept-Encoding, User-Agent"});
  start("ttl: 60s, cookies: {key: [theme]}");
  const std::vector<Lines> visitors{{"Accept-Language: de, en;q=0.5"},
                                    {"Cookie: theme=dark", "User-Agent: a (b, c)"}};
  for (const Lines& lines : visitors) get("/", lines);
  EXPECT_THAT(admin_post("/refresh", R"({"url": "http://site.test/"})").body, HasSubstr(R"("stored":true)"));
  EXPECT_EQ(figure("entries"), 2);
  for (const Lines& lines : visitors)
    EXPECT_THAT(get("/", lines).body, testing::AnyOf("render 3", "render 4"));
}

TEST_F(Warming, APageThatIsKeyedByAcceptIsWarmedForTheCommonestBrowser) {
  start("ttl: 60s, headers: {key: [Accept]}");
  EXPECT_EQ(admin_post("/refresh", R"({"url": "http://site.test/"})").status(), 200);
  const std::string chrome =
      "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,"
      "*/*;q=0.8,application/signed-exchange;v=b3;q=0.7";
  EXPECT_EQ(get("/", {chrome}).body, "render 1");
}

TEST_F(Warming, VisitorsJoinTheFlightOfARefresh) {
  start();
  origin.gate.close();
  std::thread script(
      [&] { EXPECT_EQ(admin_post("/refresh", R"({"url": "http://site.test/"})").status(), 200); });
  await_held(1);
  auto visitors = park(5);
  origin.gate.open();
  script.join();
  EXPECT_EQ(outcomes(responses(visitors)), (Tally{{"200 COLLAPSED", 5}}));
}

TEST_F(Warming, RefreshSaysWhyNothingWasStored) {
  origin.handle([](Render& render) {
    render.reply(render.request.target() == "/broken" ? 500 : 200, {"Set-Cookie: a=b"}, "");
  });
  start();
  EXPECT_THAT(admin_post("/refresh", R"({"url": "http://site.test/"})").body,
              HasSubstr(R"("reason":"set-cookie")"));
  EXPECT_EQ(admin_post("/refresh", R"({"url": "http://site.test/broken"})").status(), 502);
}

TEST_F(Warming, ARefreshAfterAPurgeDoesNotSettleForTheFlightThatThePurgeBeat) {
  origin.serve_pages({"Cache-Tag: news"});
  start();
  origin.gate.close();
  auto visitor = park(1);
  await_held(1);
  admin_post("/purge", R"({"tag": "news"})");
  Wire script(service->admin_address().value());
  script.send(request_text("/refresh",
                           {"Host: localhost", "Content-Type: application/json", "Content-Length: 27"},
                           "POST") +
              R"({"url":"http://site.test/"})");
  admin_get("/healthz");
  origin.gate.open();
  EXPECT_THAT(script.response().body, HasSubstr(R"("stored":true)"));
  EXPECT_EQ(get().outcome(), "HIT");
}

TEST_F(Warming, ReadingASitemapAgainNeitherStopsNorRestartsItsPages) {
  std::string listing = "<urlset>";
  for (int i = 0; i < 20; ++i) append(listing, "<url><loc>http://site.test/", i, "</loc></url>");
  origin.handle([&, listing](Render& render) {
    if (render.request.target() != "/map") origin.body_gate.pass();
    render.reply(200, {}, listing + "</urlset>");
  });
  origin.body_gate.close();
  start("ttl: 1h", "warm: [{sitemap: 'http://site.test/map', every: 10s}]");
  ASSERT_TRUE(eventually([&] { return origin.renders() == 9; }));
  advance(11s);
  ASSERT_TRUE(eventually([&] { return origin.renders() == 10; }));
  origin.body_gate.admit(8);
  ASSERT_TRUE(eventually([&] { return origin.renders() == 18; }));
  origin.body_gate.admit(8);
  await_figure("entries", 16);
}

TEST_F(Warming, AWarmedPageIsAHitThroughALoadBalancer) {
  start("ttl: 60s", "trusted_proxies: [127.0.0.1]\nwarm: ['https://site.test/a']");
  await_renders(1);
  EXPECT_EQ(get("/a", {"X-Forwarded-Proto: https", "X-Forwarded-Port: 443", "X-Original-URL: /a"}).outcome(),
            "HIT");
}

TEST_F(Warming, ARefreshNeverSettlesForARenderThatBeganBeforeIt) {
  origin.handle([&](Render& render) {
    if (render.number == 1) origin.body_gate.pass();
    render.page();
  });
  origin.body_gate.close();
  start();
  auto visitor = park(1);
  ASSERT_TRUE(eventually([&] { return origin.body_gate.waiting() == 1; }));
  EXPECT_THAT(admin_post("/refresh", R"({"url": "http://site.test/"})").body, HasSubstr(R"("stored":true)"));
  origin.body_gate.open();
  EXPECT_EQ(visitor[0].response().body, "render 1");
  EXPECT_EQ(get().body, "render 2");
}

TEST_F(Warming, SitemapsAreReadAsSitesReallyWriteThem) {
  const std::map<std::string, std::string> documents{
      {"/cdata",
       "\xEF\xBB\xBF\n<urlset><url><loc><![CDATA[ http://site.test/a ]]></loc></url>"
       "<url><xhtml:link rel='alternate' "
       "href='http://site.test/de'/><loc>\n<![CDATA[/b]]>\n</loc></url></urlset>"},
      {"/text", "\xEF\xBB\xBFhttp://site.test/a\r\n\r\n http://site.test/b"},
      {"/rss",
       "<rss><channel><link>http://site.test/</link><image><link>http://site.test/i</link></image>"
       "<item><link>http://site.test/a</link></item><item><link>http://site.test/b</link></item></channel></"
       "rss>"},
      {"/atom",
       "<feed><link href='http://site.test/'/><entry><link rel='edit' href='/e'/><link href='/a'/></entry>"
       "<entry><link rel='alternate' href='http://site.test/b'/></entry></feed>"},
      {"/members", gzipped("<urlset><url><loc>http://site.test/a</loc></url>") +
                       gzipped("<url><loc>http://site.test/b</loc></url></urlset>")}};
  serve_documents(documents);
  start();
  for (const auto& [path, text] : documents) {
    EXPECT_EQ(admin_post("/sitemap", R"({"url": "http://site.test)" + path + "\"}").body,
              R"({"left_out":0,"urls":["http://site.test/a","http://site.test/b"]})"
              "\n")
        << path;
  }
}

TEST_F(Warming, ALongSitemapOfEachFormIsListedInPartsThatFitInMemory) {
  constexpr size_t count = 2500;
  std::vector<std::string> urls;
  std::string xml = "<?xml version='1.0'?>\n<urlset>";
  std::string rss = "<rss><channel><title>News</title>";
  std::string text;
  while (urls.size() < count) {
    const std::string& url = urls.emplace_back(concat("http://site.test/articles/", urls.size()));
    append(xml, "<url><loc>", url, "</loc><!-- </url> --></url>\n");
    append(rss, "<item><title><![CDATA[</item><item>]]></title><link>", url, "</link></item>");
    append(text, url, "\r\n");
  }
  serve_documents({{"/xml", xml + "</urlset>"},
                   {"/rss", gzipped(rss) + gzipped("</channel></rss>")},
                   {"/text", text},
                   {"/index", "<sitemapindex><sitemap><loc>/rss</loc></sitemap></sitemapindex>"}});
  start("ttl: 60s", "cache: {max_memory: 1MiB}");
  for (const std::string path : {"/xml", "/text", "/index"}) {
    std::vector<std::string> listed;
    nlohmann::json request{{"url", "http://site.test" + path}, {"skip", 0U}};
    while (!request["skip"].is_null()) {
      auto part = nlohmann::json::parse(admin_post("/sitemap", request.dump()).body);
      ASSERT_FALSE(part.contains("error")) << part["error"];
      ASSERT_LT(part["urls"].size(), count);
      listed.insert(listed.end(), part["urls"].begin(), part["urls"].end());
      request["skip"] = part["next"];
    }
    EXPECT_EQ(listed, urls) << path;
  }
  EXPECT_EQ(admin_post("/sitemap", R"({"url": "http://site.test/xml", "skip": -1})").status(), 400);
}

TEST_F(Warming, EveryPageOfASitemapThatDoesNotFitInMemoryIsWarmed) {
  std::string text;
  for (int i = 0; i < 100; ++i) append(text, "http://site.test/", i, '/', std::string(6000, 'a'), '\n');
  serve_documents({{"/map", text}});
  start("ttl: 1h", "cache: {max_memory: 4MiB}\nwarm: [{sitemap: 'http://site.test/map'}]");
  await_figure("entries", 100);
  EXPECT_EQ(origin.renders(), 103U);
}

TEST(SitemapParser, FindsTheLocationOfALargeItemWhereverThePiecesEnd) {
  std::string images;
  while (images.size() < 1'200'000) images += "<i:image><i:loc>/picture</i:loc></i:image>";
  const std::string text =
      concat("<urlset><url><loc>/a</loc>", images, "</url><url>", images, "<loc>/b</loc></url></urlset>");
  for (const size_t size : {997U, 16384U, 100'003U}) {
    Lines found;
    proxy::SitemapParser parser([&](std::string_view location, bool) { found.emplace_back(location); });
    for (size_t at = 0; at < text.size(); at += size)
      parser.add(std::string_view(text).substr(at, size), at + size >= text.size());
    EXPECT_EQ(parser.error, "");
    EXPECT_EQ(found, (Lines{"/a", "/b"}));
  }
}

TEST(SitemapParser, VisitsItemsBeforeTheDocumentEndsAndRefusesAnEndlessItem) {
  size_t visited = 0;
  proxy::SitemapParser parser([&](std::string_view, bool) { ++visited; });
  parser.add("<urlset>", false);
  for (int i = 0; i < 10'000; ++i) parser.add("<url><loc>http://site.test/</loc></url>", false);
  EXPECT_GT(visited, 8000U);
  parser.add("<url><loc>", false);
  parser.add(std::string(2'000'000, 'a'), false);
  EXPECT_EQ(visited, 10'000U);
  EXPECT_THAT(parser.error, HasSubstr("larger than 1 MiB"));
}

}  // namespace herdless::test
