// What browsers and outer caches are told agrees with what herdless knows.
#include "support/proxy_test.hpp"

namespace herdless::test {

class OuterCaches : public ProxyTest {};

TEST_F(OuterCaches, AnErrorGetsNoBrowserTtl) {
  for (const int status : {404, 410}) {
    origin.handle([status](Render& render) { render.reply(status, {}, "gone"); });
    start("ttl: 60s, browser_ttl: 1d");
    for (const char* outcome : {"MISS", "HIT"}) {
      const Message answer = get("/new.js");
      EXPECT_EQ(answer.outcome(), outcome);
      EXPECT_FALSE(answer.has("Cache-Control"));
    }
  }
  origin.handle([](Render& render) { render.reply(404, {"Cache-Control: s-maxage=7200"}, "gone"); });
  start("browser_ttl: 0s");
  EXPECT_EQ(get().header("Cache-Control"), "max-age=0");
}

TEST_F(OuterCaches, AStaleOrSoftlyPurgedCopyGoesOutAsExpired) {
  origin.serve_pages({"Cache-Control: public, s-maxage=7200, immutable, stale-while-revalidate=9",
                      "CDN-Cache-Control: max-age=7200",
                      "Surrogate-Control: max-age=7200, content=\"ESI/1.0\"", "X-Accel-Expires: 7200",
                      "Expires: Fri, 01 Jan 2100 00:00:00 GMT"});
  for (const std::string route :
       {"", "browser_ttl: 1h", "ttl: 10s, stale_while_revalidate: 1h, max_ttl: 10s"}) {
    start(route);
    get();
    route.starts_with("ttl") ? advance(11s) : void(admin_post("/purge", R"({"all": true, "soft": true})"));
    const Message stale = get();
    EXPECT_EQ(stale.outcome(), "STALE");
    EXPECT_EQ(stale.header("Cache-Control"), "public, max-age=0");
    EXPECT_EQ(stale.header("Surrogate-Control"), "content=\"ESI/1.0\", max-age=0");
    for (const char* name : {"CDN-Cache-Control", "X-Accel-Expires", "Expires"})
      EXPECT_FALSE(stale.has(name)) << name;
    await_figure("flights", 0);
    EXPECT_TRUE(get().has("CDN-Cache-Control"));
  }
}

TEST_F(OuterCaches, ARenderThatAPurgeHasOvertakenGoesOutAsExpired) {
  origin.serve_pages({"Cache-Control: s-maxage=7200"});
  start("");
  for (const char* order : {R"({"all": true, "soft": true})", R"({"all": true})"}) {
    origin.gate.close();
    std::vector<Wire> clients = park(2, concat('/', origin.renders()));
    await_held(1);
    admin_post("/purge", order);
    origin.gate.open();
    for (const Message& answer : responses(clients)) EXPECT_EQ(answer.header("Cache-Control"), "max-age=0");
  }
}

TEST_F(OuterCaches, APageWithAStaleFragmentGoesOutAsExpired) {
  origin.handle([](Render& render) {
    const Lines lines{"Cache-Control: s-maxage=7200", "Content-Type: text/html"};
    render.reply(200, lines, render.request.target() == "/" ? "<esi:include src=\"/part\"/>" : "part");
  });
  start("esi: always, browser_ttl: 1h");
  get();
  EXPECT_THAT(get().header("Cache-Control"), HasSubstr("max-age=3600"));
  admin_post("/purge", R"({"url": "http://site.test/part", "soft": true})");
  EXPECT_EQ(get().header("Cache-Control"), "public, max-age=0");
}

TEST_F(OuterCaches, ACopyThatIsKeptApartHereIsPrivateToThem) {
  origin.handle([](Render& render) {
    const std::string target = render.request.target();
    if (target == "/staging") return render.page({"Cache-Control: public, max-age=60, s-maxage=7200"});
    render.reply(200, {}, target == "/address" ? render.request.header("X-Forwarded-For") : "page");
  });
  start("ttl: 60s, browser_ttl: 1h", "trusted_proxies: [127.0.0.1]");
  const std::string outside = "X-Forwarded-For: 203.0.113.5";
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(get("/", {outside}).header("Cache-Control"), "max-age=3600");
    EXPECT_EQ(get("/", {outside, "X-Shop-Key: a"}).header("Cache-Control"), "private, max-age=3600");
    EXPECT_EQ(get("/", {"X-Forwarded-For: 10.0.0.5"}).header("Cache-Control"), "private, max-age=3600");
    EXPECT_EQ(get("/address", {outside}).header("Cache-Control"), "private, max-age=3600");
  }
  start("");
  for (int round = 0; round < 2; ++round)
    EXPECT_EQ(get("/staging", {"Authorization: Basic YTpi"}).header("Cache-Control"), "max-age=60, private");
}

TEST_F(OuterCaches, OnlyMaxTtlShortensAnImmutableFile) {
  origin.serve_pages({"Cache-Control: max-age=31536000, immutable"});
  for (const auto& [route, outcome] : {std::pair{"ttl: 30s", "HIT"},
                                       {"ttl: 30s, ttl_mode: force", "HIT"},
                                       {"ttl: 30s, max_ttl: 1h", "MISS"}}) {
    start(route);
    get();
    advance(2h);
    EXPECT_EQ(get().outcome(), outcome) << route;
  }
}

TEST_F(OuterCaches, ASafeMethodPurgesNothing) {
  start();
  get("/books");
  for (const char* method : {"QUERY", "SEARCH", "PROPFIND", "REPORT"}) {
    EXPECT_EQ(raw(request_text("/books", {"Content-Length: 1"}, method) + "q").status(), 200);
    EXPECT_EQ(get("/books").outcome(), "HIT") << method;
  }
}

}  // namespace herdless::test
