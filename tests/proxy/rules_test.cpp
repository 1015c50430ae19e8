#include "support/proxy_test.hpp"

namespace herdless::test {

using Rules = ProxyTest;

TEST_F(Rules, ARedirectKeepsThePathAndQueryAndReachesNoOrigin) {
  start("ttl: 60s", R"(trusted_proxies: [127.0.0.1]
routes:
  - {host: [www.site.test, old.test], redirect: "https://site.test"}
  - {path: /old, redirect: /new}
  - {scheme: http, redirect: "https://"})");
  const Message moved = get("/a%20b?utm_source=x&q=%0d%0aA:b", {"Host: old.test:8080"});
  EXPECT_EQ(moved.status(), 301);
  EXPECT_EQ(moved.outcome(), "LOCAL");
  EXPECT_EQ(moved.header("Location"), "https://site.test/a%20b?utm_source=x&q=%0d%0aA:b");
  EXPECT_EQ(get("/old?a=1").header("Location"), "http://site.test/new?a=1");
  EXPECT_EQ(get("//other.test/", {"X-Forwarded-Host: other.test"}).header("Location"),
            "https://site.test//other.test/");
  EXPECT_EQ(ask("/form", {"Content-Length: 0"}, "POST").response().status(), 308);
  EXPECT_EQ(origin.renders(), 0U);
  EXPECT_EQ(get("/", {"X-Forwarded-Proto: https"}).body, "render 1");
}

TEST_F(Rules, ARedirectToWhereTheRequestAlreadyIsIsLeftOut) {
  start("ttl: 60s, redirect: 'http://site.test'");
  EXPECT_EQ(get("/", {"Host: www.site.test"}).status(), 301);
  EXPECT_EQ(get().body, "render 1");
  EXPECT_EQ(get().outcome(), "HIT");
}

TEST_F(Rules, ResponseRulesApplyToEveryKindOfAnswer) {
  origin.serve_pages({"X-Powered-By: PHP", "X-Frame-Options: ALLOW", "ETag: \"a\""});
  start("ttl: 60s, headers: {response: {set: {X-Frame-Options: DENY}, remove: [X-Powered-*]}}",
        "routes: [{path: /old, redirect: /new}, {path: /down, origin: 'http://127.0.0.1:1'}]");
  for (const Message& answer :
       {get(), get(), get("/", {"Cookie: id=1"}), get("/", {"If-None-Match: \"a\""}),
        get("/", {"Range: bytes=1-2"}), get("/old"), get("/down"), raw("GET / HTTP/1.1\r\n\r\n")}) {
    EXPECT_EQ(answer.header("X-Frame-Options"), "DENY") << answer.start_line;
    EXPECT_FALSE(answer.has("X-Powered-By")) << answer.start_line;
  }
}

TEST_F(Rules, RequestRulesReachTheOriginOnFillsAndPasses) {
  origin.serve_pages({"Vary: X-Debug"});
  start("ttl: 60s, headers: {request: {set: {X-Edge: herdless}, remove: [X-Debug]}}");
  for (const char* cookie : {"Cookie: _ga=1", "Cookie: id=1"}) {
    get("/", {cookie, "X-Debug: 1", "X_Debug: 1", "X-Edge: mine", "X_Edge: mine"});
    EXPECT_EQ(origin.last_request().header("X-Edge"), "herdless");
    for (const char* name : {"X-Debug", "X_Debug", "X_Edge"})
      EXPECT_FALSE(origin.last_request().has(name)) << name;
  }
  EXPECT_EQ(get("/", {"X-Debug: 2"}).outcome(), "HIT");
}

TEST_F(Rules, AKeyHeaderSelectsACopyAndAnIgnoredVaryDoesNot) {
  origin.handle(
      [](Render& render) { render.reply(200, {"Vary: User-Agent"}, render.request.header("Origin")); });
  start("ttl: 60s, headers: {key: [Origin], ignore_vary: [User-Agent]}");
  origin.gate.close();
  std::vector<Wire> first = park(5, "/", {"Origin: a", "User-Agent: one"});
  std::vector<Wire> second = park(5, "/", {"Origin: b", "User-Agent: one"});
  origin.gate.open();
  EXPECT_THAT(bodies(responses(first)), ElementsAre(Pair("a", 5)));
  EXPECT_THAT(bodies(responses(second)), ElementsAre(Pair("b", 5)));
  const Message hit = get("/", {"Origin: b", "User-Agent: two"});
  EXPECT_EQ(hit.body, "b");
  EXPECT_THAT(hit.header("Vary"), HasSubstr("Origin"));
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Rules, IgnoringVaryOnCookieStillStoresNoMembersPage) {
  origin.handle([](Render& render) {
    render.reply(200, {"Vary: Cookie", "Cache-Control: public, max-age=60"}, render.request.header("Cookie"));
  });
  start("ttl: 60s, headers: {ignore_vary: [Cookie]}");
  for (int i = 0; i < 3; ++i) EXPECT_EQ(get("/", {"Cookie: id=1"}).body, "id=1");
  EXPECT_EQ(get().body, "");
}

TEST_F(Rules, PhonesGetOneCopyAndTheRestAnother) {
  origin.handle([](Render& render) {
    const bool is_phone = render.request.header("User-Agent").find("Mobile") != std::string::npos;
    render.reply(200, {"Vary: User-Agent"}, is_phone ? "narrow" : "wide");
  });
  start("ttl: 60s, split_mobile: true");
  // The app would call the first a phone, and must not make everyone's copy from it.
  for (const char* agent : {"(iPad) Mobile/15E148", "(X11; Linux) Firefox/130", "curl/8"})
    EXPECT_EQ(get("/", {concat("User-Agent: ", agent)}).body, "wide") << agent;
  for (const char* agent : {"Opera Mini/9", "(iPhone) Mobile/15E148", "(Linux; Android 14) Mobile Safari"})
    EXPECT_EQ(get("/", {concat("User-Agent: ", agent)}).body, "narrow") << agent;
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Rules, OnlyKeptParametersCountAndTheirOrderDoesNot) {
  start("ttl: 60s, query: {keep: [page, q], sort: true}");
  get("/?q=b&x=1&page=2&q=a");
  EXPECT_EQ(origin.last_request().target(), "/?page=2&q=b&q=a");
  EXPECT_EQ(get("/?page=2&q=b&y=2&q=a").outcome(), "HIT");
  EXPECT_EQ(get("/?page=2&q=a&q=b").outcome(), "MISS");
  admin_post("/purge", R"({"url": "http://site.test/?q=b&q=a&page=2"})");
  EXPECT_EQ(get("/?page=2&q=b&q=a").outcome(), "MISS");
}

TEST_F(Rules, ABypassCookiePassesEvenAPublicPage) {
  origin.serve_pages({"Cache-Control: public, max-age=60"});
  start("cookies: {bypass: [draft*]}");
  get();
  EXPECT_EQ(get("/", {"Cookie: id=1"}).body, "render 1");
  EXPECT_EQ(get("/", {"Cookie: id=1; draft_mode=1"}).body, "render 2");
  EXPECT_EQ(get().body, "render 1");
}

TEST_F(Rules, MaxTtlCapsALifetimeAndMakesNothingCacheable) {
  origin.handle([](Render& render) {
    render.page({render.request.target() == "/api"
                     ? "A: b"
                     : "Cache-Control: s-maxage=31536000, stale-while-revalidate=9999"});
  });
  start("max_ttl: 1h");
  get();
  reload("max_ttl: 10s");
  advance(9s);
  EXPECT_EQ(get().outcome(), "HIT");
  advance(12s);
  EXPECT_EQ(get().body, "render 2");
  advance(21s);
  EXPECT_EQ(get().body, "render 3");
  get("/api");
  EXPECT_EQ(get("/api").body, "render 5");
}

TEST_F(Rules, BrowserTtlHoldsAtAnyAgeAndOnlyForSharedPages) {
  origin.handle([](Render& render) {
    render.page({render.request.has("Cookie") ? "Cache-Control: private" : "Cache-Control: max-age=60"});
  });
  start("ttl: 1h, browser_ttl: 5m");
  EXPECT_EQ(get().header("Cache-Control"), "max-age=300");
  advance(30min);
  const Message old = get();
  EXPECT_EQ(old.header("Cache-Control"), "max-age=300");
  EXPECT_FALSE(old.has("Age"));
  EXPECT_EQ(get("/", {"Cookie: id=1"}).header("Cache-Control"), "private");
}

TEST_F(Rules, TheErrorPageIsTheBodyOfOurOwnFailuresAlone) {
  origin.handle([](Render& render) { render.reply(500, {}, "the app's own"); });
  start("ttl: 60s, error_page: " + dir.write("down.html", "<h1>Back soon</h1>"),
        "routes: [{path: /down, origin: 'http://127.0.0.1:1'}]");
  const Message down = get("/down");
  EXPECT_EQ(down.status(), 502);
  EXPECT_EQ(down.body, "<h1>Back soon</h1>");
  EXPECT_THAT(down.header("Content-Type"), HasSubstr("text/html"));
  EXPECT_EQ(get().body, "the app's own");
}

}  // namespace herdless::test
