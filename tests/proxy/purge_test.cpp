#include "support/proxy_test.hpp"

namespace herdless::test {

class Purging : public ProxyTest {
 protected:
  Purging() {
    origin.handle([](Render& render) {
      if (render.request.has("If-None-Match")) return render.reply(304, {}, "");
      const std::string path = render.request.target();
      render.page({"Vary: Accept", "ETag: \"a\"",
                   path == "/b" ? "Cache-Tag: one,two" : "Surrogate-Key: page " + path});
    });
  }

  int purge(const std::string& json) const {
    return admin::Json::parse(admin_post("/purge", json).body).at("purged");
  }
};

TEST_F(Purging, AUrlGoesWithAllItsVariantsAndStaleCopies) {
  start("ttl: 60s, cookies: {key: [lang]}");
  get("/a", {"Accept: 1"});
  advance(61s);
  for (const char* line : {"Accept: 2", "Cookie: lang=de", "Host: SITE.test:80"}) get("/a", {line});
  get("/a?page=2");
  EXPECT_EQ(purge(R"({"url": "http://site.test/a?utm_source=x"})"), 4);
  EXPECT_EQ(figure("entries"), 1);
  EXPECT_EQ(get("/a", {"Accept: 1"}).outcome(), "MISS");
}

TEST_F(Purging, ByPrefixByTagAndEverything) {
  start();
  for (const char* path : {"/news/1", "/news/2", "/newsletter", "/b", "/c", "/d"}) get(path);
  get("/news/1", {"Host: site.test.example"});
  EXPECT_EQ(purge(R"({"prefix": "http://site.test/news/"})"), 2);
  EXPECT_EQ(purge(R"({"tag": "tw"})"), 0);
  EXPECT_EQ(purge(R"({"tag": "two"})"), 1);
  EXPECT_EQ(purge(R"({"tag": "/c"})"), 1);
  EXPECT_EQ(purge(R"({"prefix": "http://site.test"})"), 2);
  EXPECT_EQ(purge(R"({"all": true})"), 1);
  await_figure("memory_bytes", 0);
}

TEST_F(Purging, AfterASoftPurgeOfAThousandPagesNobodyWaitsAndRefreshesKeepToTheLimit) {
  start("ttl: 60s", "origin: {url: 'ORIGIN', max_concurrency: 4}");
  Wire client = connect();
  const auto visit_all = [&](const char* outcome) {
    for (int i = 0; i < 1000; ++i) {
      client.send(request_text(concat('/', i)));
      ASSERT_EQ(client.response().outcome(), outcome);
    }
  };
  visit_all("MISS");
  origin.gate.close();
  EXPECT_EQ(purge(R"({"all": true, "soft": true})"), 1000);
  visit_all("STALE");
  advance(2min);
  visit_all("STALE");
  EXPECT_LE(origin.gate.waiting(), 4U);
  origin.gate.open();
  await_figure("flights", 0);
  visit_all("HIT");
  EXPECT_EQ(origin.renders(), 2000U);
}

TEST_F(Purging, APurgeBeatsAFillAndARevalidationInFlight) {
  for (const char* order :
       {R"({"url": "http://site.test/"})", R"({"all": true, "soft": true})", R"({"tag": "page"})"}) {
    for (const bool revalidating : {false, true}) {
      start();
      if (revalidating) get(), advance(61s);
      origin.gate.close();
      auto before = park(2);
      await_held(1);
      purge(order);
      origin.gate.open();
      EXPECT_EQ(bodies(responses(before)).size(), 1U);
      EXPECT_NE(get().outcome(), "HIT") << order;
    }
  }
}

TEST_F(Purging, ARequestAfterATagPurgeNeverGetsAFetchWhoseTagsWereNotYetKnown) {
  start();
  origin.gate.close();
  auto before = park(1);
  await_held(1);
  auto untagged = park(1, "/b");
  await_held(2);
  purge(R"({"tag": "page"})");
  auto after = park(1);
  origin.gate.open();
  EXPECT_EQ(before[0].response().body, "render 1");
  EXPECT_EQ(after[0].response().body, "render 3");
  untagged[0].response();
  EXPECT_EQ(get("/b").outcome(), "HIT") << "a flight without the tag is left alone";
}

TEST_F(Purging, AnUnclearOrderRemovesNothing) {
  start();
  get();
  for (const char* body :
       {"", "[]", "{", R"({"all": false})", R"({"all": true, "tag": "a"})", R"({"all": true, "sofft": true})",
        R"({"all": true, "soft": "yes"})", R"({"url": "/"})", R"({"prefix": ""})", R"({"tag": ""})"}) {
    EXPECT_EQ(admin_post("/purge", body).status(), 400) << body;
  }
  EXPECT_EQ(admin_get("/purge").status(), 405);
  EXPECT_EQ(figure("entries"), 1);
}

TEST_F(Purging, AnotherSitesPageCannotDriveTheAdminListener) {
  start();
  get();
  const auto status_with = [&](Lines headers) {
    headers.emplace_back("Content-Length: 12");
    return admin(request_text("/purge", headers, "POST") + R"({"all":true})").status();
  };
  const std::string json = "Content-Type: application/json";
  EXPECT_EQ(status_with({"Host: localhost", "Content-Type: text/plain; application/json"}), 415);
  EXPECT_EQ(status_with({"Host: localhost", json, "Origin: http://other.test"}), 403);
  EXPECT_EQ(status_with({"Host: localhost", json, "Origin: null"}), 403);
  EXPECT_EQ(status_with({"Host: rebound.test", json, "Origin: http://rebound.test"}), 403);
  EXPECT_EQ(admin(request_text("/stats", {"Host: rebound.test"})).status(), 403);
  EXPECT_EQ(figure("entries"), 1);
  EXPECT_EQ(status_with({"Host: localhost:1", json, "Origin: http://localhost:1"}), 200);
}

TEST_F(Purging, AUrlGoesInEverySpellingAndATagInAnyCase) {
  origin.serve_pages({"Cache-Tag: Product-7"});
  start();
  const Lines spellings{"/%d0%bf/", "/%D0%BF/", "/a/../%D0%bf/./"};
  for (const char* order :
       {R"({"url": "http://SITE.test:80/%D0%BF/"})", R"({"url": "http://site.test/%d0%BF/"})",
        R"({"prefix": "http://site.test/%d0%bf"})", R"({"tag": "product-7"})"}) {
    for (const std::string& path : spellings) EXPECT_EQ(get(path).outcome(), "MISS") << order;
    EXPECT_EQ(purge(order), 3) << order;
  }
  for (const std::string& path : spellings) get(path);
  ask("/%d0%BF/", {}, "POST").response();
  EXPECT_EQ(figure("entries"), 0);
}

TEST_F(Purging, HoweverFastWritesComeAPageHasTwoRendersAndNobodyGetsAnOlderOne) {
  origin.handle([&](Render& render) {
    if (render.request.start_line.starts_with("GET")) origin.body_gate.pass();
    render.page();
  });
  origin.body_gate.close();
  start();
  std::vector<std::pair<size_t, Wire>> visitors;
  for (size_t i = 0; i < 30; ++i) {
    const size_t renders_before = origin.renders();
    visitors.emplace_back(renders_before, std::move(park(1).front()));
    ASSERT_TRUE(eventually([&] { return origin.body_gate.waiting() == std::min<size_t>(i + 1, 2); }));
    ask("/", {}, "POST").response();
  }
  EXPECT_EQ(origin.renders(), 30U + 2);
  origin.body_gate.open();
  for (auto& [renders_before, visitor] : visitors)
    EXPECT_GT(std::stoul(visitor.response().body.substr(7)), renders_before);
  EXPECT_EQ(origin.renders(), 30U + 3);
  EXPECT_EQ(get().body, "render 33");
}

TEST_F(Purging, ARenderThatASoftPurgeOvertakesIsStoredAsStaleSoThatThePageMovesOn) {
  origin.serve_pages({"Cache-Tag: news"});
  start();
  get();
  origin.gate.close();
  purge(R"({"tag": "news", "soft": true})");
  for (int render = 1; render < 5; ++render) {
    const Message stale = get();
    EXPECT_EQ(stale.outcome(), "STALE");
    EXPECT_EQ(stale.body, concat("render ", render));
    await_held(1);
    purge(R"({"tag": "news", "soft": true})");
    origin.gate.admit(1);
    await_figure("flights", 0);
  }
}

TEST_F(Purging, APurgeThatDoesNotMatchCostsNoFetchItsPlaceInTheCache) {
  origin.serve_pages({"Cache-Control: public", "Cache-Tag: page"});
  start();
  origin.gate.close();
  auto stranger = park(1);
  Wire member = ask("/member", {"Cookie: id=a"});
  await_held(2);
  for (int i = 0; i < 1100; ++i) purge(concat(R"({"tag": "other-)", i, "\"}"));
  origin.gate.open();
  stranger[0].response(), member.response();
  for (const char* path : {"/", "/member"}) EXPECT_EQ(get(path).outcome(), "HIT");
}

TEST_F(Purging, ACopyThatIsPurgedWhileItsRefreshIsQueuedIsNotRevalidated) {
  start("ttl: 60s", "origin: {url: 'ORIGIN', max_concurrency: 1}");
  get();
  advance(61s);
  origin.gate.close();
  auto other = park(1, "/other");
  auto queued = park(1);
  purge(R"({"url": "http://site.test/"})");
  auto later = park(1);
  origin.gate.open();
  EXPECT_EQ(later[0].response().body, "render 3");
  EXPECT_EQ(get().outcome(), "HIT") << "it had not begun, so the purge did not overtake it";
}

TEST_F(Purging, TheMilderOnWriteOfTheWriteAndOfThePageHolds) {
  origin.handle([](Render& render) {
    render.request.target() == "/login" ? render.reply(302, {"Location: /"}, "") : render.page();
  });
  for (const auto& [routes, outcome] : std::map<std::string, std::string>{
           {"[]", "MISS"},
           {"[{path: /login, cache: false}]", "MISS"},
           {"[{path: /, on_write: soft}]", "STALE"},
           {"[{path: /login, on_write: soft}]", "STALE"},
           {"[{path: /login, on_write: ignore}, {path: /, on_write: soft}]", "HIT"}}) {
    start("ttl: 60s", "routes: " + routes);
    get();
    EXPECT_EQ(ask("/login", {}, "POST").response().status(), 302);
    EXPECT_EQ(get().outcome(), outcome) << routes;
  }
}

}  // namespace herdless::test
