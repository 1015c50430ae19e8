#include "support/proxy_test.hpp"

namespace herdless::test {

class AppPurges : public ProxyTest {
 protected:
  // Each page sends the header line that its `X-Send` asks for.
  AppPurges() {
    origin.handle([](Render& render) {
      Lines headers{render.request.target().ends_with(".png") ? "Content-Type: image/png"
                                                              : "Content-Type: text/html"};
      if (render.request.has("X-Send")) headers.push_back(render.request.header("X-Send"));
      render.page(headers);
    });
  }

  void start(const std::string& route = "ttl: 60s", const std::string& more = "") {
    ProxyTest::start("headers: {ignore: [X-Send]}, " + route, more);
  }

  Message reload(const std::string& route, const std::string& more) const {
    return ProxyTest::reload("headers: {ignore: [X-Send]}, " + route, more);
  }

  void store_pages(const std::string& tag_header = "Cache-Tag") {
    for (const auto& [name, page] : pages) {
      Lines headers = page.headers;
      if (!page.tags.empty()) headers.push_back(concat("X-Send: ", tag_header, ": ", page.tags));
      get(page.target, headers);
    }
  }

  // The names of the pages that are gone.
  std::string purged() const {
    std::string names;
    for (const auto& [name, page] : pages) {
      if (get(page.target, page.headers).outcome() != "HIT") append(names, names.empty() ? "" : " ", name);
    }
    return names;
  }

  Message send(const std::string& method, const std::string& target, const Lines& headers = {}) const {
    return ask(target, headers, method).response();
  }

  struct Page {
    std::string target;
    std::string tags = {};
    Lines headers = {};
  };
  const std::map<std::string, Page> pages{
      {"a", {"/blog/a", "node:1,list"}}, {"a-tls", {"/blog/a", "", {"X-Forwarded-Proto: https"}}},
      {"b", {"/blog/b", "node:10 c.d"}}, {"front", {"/"}},
      {"image", {"/blog/c.png"}},        {"other", {"/blog/a", "list", {"Host: other.test"}}}};
  const std::string allowed = "trusted_proxies: [127.0.0.1]\npurge: {allow: [127.0.0.1]}";
};

TEST_F(AppPurges, EachAppsRequestPurgesWhatItMeansAndReachesNoOrigin) {
  struct Case {
    std::string method, target;
    Lines headers;
    std::string gone;
  };
  const std::string all = "a a-tls b front image other";
  const std::string proxy = "Host: 127.0.0.1:6081";
  const std::vector<Case> cases{
      {"PURGE", "http://site.test/blog/a", {proxy}, "a a-tls"},
      {"PURGE", "/blog/a", {}, "a a-tls"},
      {"PURGE", "/", {}, "front"},
      {"PURGE", "/nowhere", {}, ""},
      {"PURGE", "/chunks/[slug]_(1).js?a[]=b|c", {}, ""},
      {"PURGE", "/", {"X-Purge-Key: a"}, "front"},
      {"PURGE", "/blog/a?utm_source=a", {proxy}, "a a-tls other"},
      {"PURGE", "/blog/%63.png", {"Host: varnish"}, "image"},
      {"PURGE", "/blog", {proxy}, ""},
      {"BAN", "/", {proxy}, all},
      {"PURGE", "/blog/a", {"X-Purge-Method: default"}, "a a-tls"},
      {"PURGE", "/", {"X-Purge-Method: tags", "X-Cache-Tags-Pattern: node:1|c.d"}, "a b"},
      {"PURGE", "/.*", {"X-Purge-Method: regex"}, "a a-tls b front image"},
      {"PURGE", "/blog/.*", {"X-Purge-Method: regex"}, "a a-tls b image"},
      {"PURGE", "/.*", {}, "a a-tls b front image"},
      {"PURGE", "/blog/.*", {proxy}, "a a-tls b image other"},
      {"URIBAN", "/blog/b", {}, "b"},
      {"PURGE", "/blog/*", {}, "a a-tls b image"},
      {"PURGE", "/%62log/c*", {proxy}, "image"},
      {"PURGE", "http://site.test/blog/*", {}, ""},
      {"BAN", "/", {proxy, "Cache-Tags: node:1|missing"}, "a"},
      {"BAN", "/tags", {proxy, "Purge-Cache-Tags: node:10 list"}, "a b other"},
      {"BAN", "/.*", {proxy}, all},
      {"BAN", "/blog/a*", {}, "a a-tls"},
      {"PURGE", "/", {proxy, "X-Magento-Tags-Pattern: ((^|,)node:1(,|$))|((^|,)c.d(,|$))"}, "a b"},
      {"PURGE", "/", {proxy, "X-Magento-Tags-Pattern: .*"}, all},
      {"BAN", "/", {proxy, R"(X-Cache-Tags: (^|,)(node\:1|c\.d)(,|$))", "X-Host: .*", "X-Url: .*"}, "a b"},
      {"PURGEKEYS", "/", {proxy, "xkey-purge: list c.d"}, "a b other"},
      {"BAN", "/", {proxy, R"(X-Host: ^(other\.test)$)", "X-Url: ^/blog", "X-Content-Type: .*"}, "other"},
      {"BAN", "/", {proxy, "X-Host: .*", "X-Url: .*", "X-Content-Type: image/"}, "image"},
      {"BAN", "/", {proxy, "X-Host: site", "X-Url: [bc]$", "X-Content-Type: html"}, "b"},
      {"BAN", "/", {proxy, R"(ApiPlatform-Ban-Regex: (node\:1|missing)($|\,))"}, "a"},
      {"PURGE", "/", {proxy, "Surrogate-Key: NODE:10"}, "b"},
      {"PURGE", "/", {proxy, "xkey: node:1 node:10"}, "a b"},
  };
  for (const Case& each : cases) {
    SCOPED_TRACE(concat(each.method, ' ', each.target, ' ', testing::PrintToString(each.headers)));
    start("ttl: 60s", allowed);
    store_pages();
    const size_t renders = origin.renders();
    EXPECT_EQ(send(each.method, each.target, each.headers).status(), 200);
    EXPECT_EQ(origin.renders(), renders);
    EXPECT_EQ(purged(), each.gone);
  }
}

TEST_F(AppPurges, EveryAppsTagHeaderIsReadEvenWithoutThePurgeSetting) {
  start();
  for (const char* header : {"X-Cache-Tags", "Cache-Tags", "Purge-Cache-Tags", "X-Drupal-Cache-Tags",
                             "X-Magento-Tags", "xkey", "Surrogate-Key", "Cache-Tag"}) {
    admin_post("/purge", R"({"all": true})");
    store_pages(header);
    admin_post("/purge", R"({"tag": "list"})");
    EXPECT_EQ(purged(), "a other") << header;
  }
}

TEST_F(AppPurges, EightKilobytesOfTagsAreReadAndPurged) {
  std::string tags, pattern;
  for (int i = 0; tags.size() < 8192; ++i) {
    append(tags, i == 0 ? "" : ",", "product_", i);
    append(pattern, i == 0 ? "" : "|", "category_", i);
  }
  start("ttl: 60s", allowed);
  get("/", {concat("X-Send: X-Magento-Tags: ", tags, ",last")});
  EXPECT_EQ(send("BAN", "/", {"Cache-Tags: " + pattern}).status(), 200);
  EXPECT_EQ(get().outcome(), "HIT");
  EXPECT_EQ(send("BAN", "/", {concat("Cache-Tags: ", pattern, "|last")}).status(), 200);
  EXPECT_EQ(get().outcome(), "MISS");
}

TEST_F(AppPurges, WhatCannotBeUnderstoodPurgesNothingAndIsLogged) {
  start("ttl: 60s", allowed);
  store_pages();
  const std::vector<std::tuple<std::string, std::string, Lines>> requests{
      {"BAN", "/", {"Cache-Tags: node:[0-9]+"}},
      {"PURGE", "/", {"X-Magento-Tags-Pattern: node.*"}},
      {"PURGE", "/", {"X-Purge-Method: tags"}},
      {"PURGE", "/", {"xkey: "}},
      {"PURGE", "/", {"X-Purge-Method: something"}},
      {"PURGE", "/blog/(a|b)", {"X-Purge-Method: regex"}},
      {"BAN", "/", {"X-Url: (?=blog)"}},
      {"BAN", "/", {"X-Unknown-Tags: list"}},
      {"PURGE", "/", {"X-Url: ^/blog"}},
      {"PURGE", "/", {"Cache-Tag: list"}},
      {"BAN", "/.*", {"X-Ban-Url: ^/blog"}},
      {"PURGE", R"(/([a-z0-9_\-]*?)sitemap([a-z0-9_\-]*)?\.xml)", {}},
      {"PURGE", "/blog/[a-z]+", {}},
      {"PURGE", "/*/a", {}},
      {"PURGE", "/blog/(a|b)$", {}},
      {"PURGE", "/", {"X-Pool: default"}},
      {"PURGE", "/", {"X-Pool: default", "X-Magento-Tags-Pattern: list"}},
      {"PURGE", "/", {"X-Product: 7"}},
      {"BAN", "/", {"X-Product: 7"}},
      {"PURGE", "/blog/a", {"X-Ban-Url: ^/blog"}},
      {"PURGEKEYS", "/", {}}};
  for (const auto& [method, target, headers] : requests)
    EXPECT_EQ(send(method, target, headers).status(), 400) << testing::PrintToString(headers);
  EXPECT_EQ(purged(), "");
  EXPECT_THAT(log(), AllOf(HasSubstr("refused BAN / from 127.0.0.1: "), HasSubstr("is not a list of tags")));
}

TEST_F(AppPurges, AStrangerGets403AlsoThroughALocalProxyUnlessItHasTheToken) {
  start("ttl: 60s", "purge: {allow: [127.0.0.1], token: open-sesame-open-sesame}");
  get();
  for (const char* header : {"X-Forwarded-For: 192.0.2.1", "Forwarded: for=127.0.0.1", "Via: 1.1 nginx"})
    EXPECT_EQ(send("PURGE", "/", {header}).status(), 403) << header;
  reload("ttl: 60s", allowed);
  EXPECT_EQ(send("PURGE", "/", {"X-Forwarded-For: 127.0.0.1, 192.0.2.1"}).status(), 403);
  reload("ttl: 60s", "purge: {allow: [192.0.2.0/24], token: open-sesame-open-sesame}");
  EXPECT_EQ(send("PURGE", "/").status(), 403);
  EXPECT_EQ(send("PURGE", "/", {"X-Purge-Token: open-sesame-open-sesamE"}).status(), 403);
  EXPECT_EQ(get().outcome(), "HIT");
  EXPECT_EQ(origin.renders(), 1U);
  EXPECT_THAT(log(), HasSubstr("not in trusted_proxies"));
  EXPECT_THAT(admin_get("/metrics").body, HasSubstr("purge-refused"));

  EXPECT_EQ(send("PURGE", "/", {"X-Purge-Token: open-sesame-open-sesame"}).status(), 200);
  EXPECT_EQ(get().outcome(), "MISS");
}

TEST_F(AppPurges, WithoutTheSettingTheyArePassedOnWithAWarning) {
  start();
  EXPECT_EQ(send("PURGE", "/").outcome(), "BYPASS");
  EXPECT_THAT(origin.last_request().start_line, testing::StartsWith("PURGE /"));
  EXPECT_THAT(log(), HasSubstr("set purge.allow"));
}

TEST_F(AppPurges, ASoftPurgeKeepsTheCopyForTheWait) {
  for (const bool by_setting : {false, true}) {
    start("ttl: 60s, stale_while_revalidate: 1h",
          by_setting ? "purge: {allow: [127.0.0.1], soft: true}" : allowed);
    get("/", {"X-Send: xkey: a"});
    send("PURGEKEYS", "/", {by_setting ? "xkey-purge: a" : "xkey-softpurge: a"});
    EXPECT_EQ(get().outcome(), "STALE") << by_setting;
  }
}

TEST_F(AppPurges, ABanCoversARenderThatIsUnderWay) {
  start("ttl: 60s", "purge: {allow: [127.0.0.1]}");
  origin.gate.close();
  auto early = park(1, "/blog/a");
  await_held(1);
  EXPECT_EQ(send("BAN", "/", {"X-Host: site", "X-Url: a$", "X-Content-Type: html"}).status(), 200);
  Wire late = ask("/blog/a");
  origin.gate.open();
  EXPECT_THAT(log(), Not(HasSubstr("trusted_proxies")));
  EXPECT_EQ(early[0].response().status(), 200);
  EXPECT_EQ(late.response().body, "render 2");
}

TEST_F(AppPurges, ABanHoldsAfterARestartFromTheSnapshot) {
  const std::string settings = concat(allowed, "\ncache: {snapshot: ", dir.path("cache.db"), "}");
  start("ttl: 60s", settings);
  store_pages();
  start("ttl: 60s", settings);
  EXPECT_EQ(send("BAN", "/", {"X-Content-Type: image"}).status(), 200);
  start("ttl: 60s", settings);
  EXPECT_EQ(purged(), "image");
}

TEST_F(AppPurges, AnAnswerPurgesGroupsAndPathsOfItsOwnSiteAlone) {
  start("ttl: 60s", "trusted_proxies: [127.0.0.1]");
  const Lines grouped{R"(X-Send: Cache-Groups: "news", "sport")"};
  const std::string invalidation = R"(X-Send: Cache-Group-Invalidation: "news")";
  store_pages();
  get("/news", grouped);
  get("/news", {grouped[0], "Host: other.test"});
  get("/safe", {invalidation});
  EXPECT_EQ(get("/news").outcome(), "HIT");
  send("POST", "/save", {invalidation, "Content-Length: 0"});
  EXPECT_EQ(get("/news").outcome(), "MISS");
  EXPECT_EQ(get("/news", {"Host: other.test"}).outcome(), "HIT");

  send("PUT", "/save", {"X-Send: X-Cache-Invalidate: /blog/b, /, http://other.test/blog/a"});
  EXPECT_EQ(purged(), "b front");
  send("PUT", "/save", {"X-Send: X-Cache-Invalidate: /*"});
  EXPECT_EQ(purged(), "a a-tls b front image");
}

TEST_F(AppPurges, LifetimesForProxiesOutrankCacheControlButNeverPrivacy) {
  const std::vector<std::pair<Lines, bool>> cases{
      {{"Surrogate-Control: max-age=60", "Cache-Control: max-age=1"}, true},
      {{"Surrogate-Control: max-age=60", "Cache-Control: no-cache"}, true},
      {{"Surrogate-Control: max-age=60;elsewhere", "Cache-Control: max-age=1"}, false},
      {{"Surrogate-Control: no-store", "Cache-Control: max-age=60"}, false},
      {{"X-Accel-Expires: 60"}, true},
      {{"X-Accel-Expires: 0", "Cache-Control: max-age=60"}, false},
      {{"X-Accel-Expires: @1", "Cache-Control: max-age=60"}, false},
      {{"X-Accel-Expires: @99999999999"}, true},
      {{"Surrogate-Control: max-age=60", "Cache-Control: private"}, false},
      {{"Surrogate-Control: max-age=60", "Set-Cookie: id=1"}, false},
      {{"X-Accel-Expires: 60", "Cache-Control: private"}, false},
      {{"X-Accel-Expires: 60", "Set-Cookie: id=1"}, false}};
  for (const auto& [headers, is_kept] : cases) {
    start("");
    origin.serve_pages(headers);
    get();
    advance(30s);
    EXPECT_EQ(get().outcome() == "HIT", is_kept) << testing::PrintToString(headers);
    EXPECT_NE(get("/", {"Cookie: id=2"}).outcome(), "HIT") << testing::PrintToString(headers);
  }
}

TEST_F(AppPurges, AnAppsRefreshRendersThePageAgainAndNobodyElsesReloadDoes) {
  start("ttl: 60s", allowed);
  get();
  const std::string no_cache = "Cache-Control: no-cache";
  EXPECT_EQ(get("/", {no_cache, "X-Forwarded-For: 127.0.0.2"}).body, "render 1");
  EXPECT_EQ(get("/", {no_cache, "X-Forwarded-For: 127.0.0.1", "User-Agent: Mozilla/5.0"}).body, "render 1");
  origin.gate.close();
  std::vector<Wire> app = park(1, "/", {no_cache});
  EXPECT_EQ(get().body, "render 1");
  origin.gate.open();
  EXPECT_EQ(app[0].response().body, "render 2");
  EXPECT_EQ(get().body, "render 2");

  start();
  get();
  EXPECT_EQ(get("/", {no_cache}).outcome(), "HIT");
}

TEST_F(AppPurges, OnceBrowsersArriveThroughAnUnmarkedProxyItsPurgesAreSoft) {
  start("ttl: 60s", "purge: {allow: [127.0.0.1], token: open-sesame-open-sesame}");
  const std::string browser = "User-Agent: Mozilla/5.0 (X11; Linux x86_64)";
  for (const char* sign :
       {"Host: localhost:8080", "Host: 127.0.0.1", "Host: 10.0.0.5", "X-Forwarded-For: 203.0.113.5"})
    get("/", {browser, sign});
  send("PURGE", "/.*");
  EXPECT_EQ(get().outcome(), "MISS");

  get("/", {browser});
  EXPECT_THAT(log(), AllOf(HasSubstr("are now soft"), HasSubstr("add X-Forwarded-For")));
  EXPECT_EQ(get("/", {"Cache-Control: no-cache"}).outcome(), "HIT");
  admin_post("/reload", "");
  EXPECT_THAT(send("PURGE", "/.*").body, HasSubstr("softly"));
  EXPECT_EQ(get().outcome(), "STALE");
  send("PURGE", "/.*", {"X-Purge-Token: open-sesame-open-sesame"});
  EXPECT_EQ(get().outcome(), "MISS");
}

TEST_F(AppPurges, AnAppsRefreshRenewsTheCopiesOfOtherNetworksTooAndKeepsItsToken) {
  start("ttl: 60s", "trusted_proxies: [127.0.0.1]\npurge: {allow: [], token: open-sesame-open-sesame}");
  const std::string outside = "X-Forwarded-For: 203.0.113.5";
  get("/", {outside});
  get("/", {"Cache-Control: no-cache", "X-Purge-Token: open-sesame-open-sesame"});
  ASSERT_TRUE(eventually([&] { return origin.renders() == 3; }));
  await_figure("flights", 0);
  EXPECT_EQ(get("/", {outside}).outcome(), "HIT");
  for (const size_t number : {2, 3}) EXPECT_FALSE(origin.request(number).has("X-Purge-Token"));
}

TEST_F(AppPurges, WhatAnAppPurgesWhileHerdlessOnlyObservesStaysPurged) {
  const std::string from_here = "purge: {allow: [127.0.0.1]}\n";
  start("ttl: 60s", from_here);
  for (const char* path : {"/kept", "/purged", "/refreshed", "/relayed"}) get(path);
  ASSERT_EQ(reload("ttl: 60s", from_here + "mode: observe").status(), 200);
  const std::vector<std::string> requests{request_text("/pur*", {}, "PURGE"),
                                          request_text("/refreshed", {"Cache-Control: no-cache"}),
                                          request_text("/rel*", {"Via: 1.1 stranger"}, "PURGE")};
  for (const std::string& request : requests) {
    Wire app = connect();
    app.send(request);
    EXPECT_THAT(app.response().body, HasSubstr("render"));
  }
  ASSERT_EQ(reload("ttl: 60s", from_here).status(), 200);
  EXPECT_EQ(get("/purged").outcome(), "MISS");
  EXPECT_EQ(get("/refreshed").outcome(), "STALE");
  for (const char* path : {"/kept", "/relayed"}) EXPECT_EQ(get(path).outcome(), "HIT");
}

TEST_F(AppPurges, ARenderIsStoredThoughMorePurgesOfOtherPagesCameThanTheLogHolds) {
  start();
  proxy::Worker& worker = service->admin_worker();
  worker.storage.store.purges().set_max_bytes(10'000);
  origin.gate.close();
  auto visitors = park(1);
  await_held(1);
  for (int i = 0; i < 5000; ++i)
    worker.storage.purger.purge({cache::Purge::Scope::url, concat("http://site.test/", i)}, worker.now());
  origin.gate.open();
  visitors.front().response();
  EXPECT_EQ(get("/").outcome(), "HIT");
}

}  // namespace herdless::test
