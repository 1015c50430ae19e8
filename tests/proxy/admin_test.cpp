#include "admin/typed_url.hpp"
#include "support/proxy_test.hpp"

namespace herdless::test {

class AdminFacts : public ProxyTest {
 protected:
  admin::Json stats() const { return admin::Json::parse(admin_get("/stats").body); }
  admin::Json replica() const { return stats()["origins"][0]["replicas"][0]; }
  void fail_with(int status) {
    origin.handle([status](Render& render) { render.reply(status, {}, "sorry"); });
  }
  admin::Json copies_left_by_purging(const std::string& url) const {
    const admin::Json order{{"url", url}, {"list_other_copies", true}};
    return admin::Json::parse(admin_post("/purge", order.dump()).body)["other_copies"];
  }
  std::vector<std::string> stored_matches(const std::string& typed) const {
    const admin::Json found = admin::Json::parse(admin_get("/find?url=" + typed).body);
    std::vector<std::string> urls;
    for (const admin::Json& each : found.at("candidates")) {
      if (each["stored"] == true) urls.push_back(each["url"]);
    }
    return urls;
  }
};

TEST_F(AdminFacts, RequestsThatShareAFailureAreNeitherFromTheCacheNorTimeSaved) {
  start();
  for (const int status : {500, 502, 503, 200}) {
    fail_with(status);
    origin.gate.close();
    auto clients = park(5, concat("/page?status=", status));
    await_held(1);
    advance(2s);
    origin.gate.open();
    for (const Message& answer : responses(clients)) EXPECT_EQ(answer.status(), status);
    EXPECT_EQ(stats()["from_cache"], status == 200 ? 4 : 0);
    EXPECT_EQ(figure("saved_seconds_total"), status == 200 ? 8 : 0);
  }
}

TEST_F(AdminFacts, ARefreshGivesTheOriginsFailureThoughAnOldCopyStandsIn) {
  start("ttl: 60s, stale_if_error: 1h");
  for (const int status : {500, 503, 429}) {
    const std::string target = concat("/page?status=", status);
    origin.serve_pages({});
    const std::string old_page = get(target).body;
    fail_with(status);
    const Message answer = admin_post("/refresh", concat(R"({"url": "http://site.test)", target, "\"}"));
    EXPECT_EQ(answer.status(), 502);
    const admin::Json result = admin::Json::parse(answer.body);
    EXPECT_EQ(result["status"], status);
    EXPECT_EQ(result["explanation"], "The origin failed.");
    EXPECT_EQ(get(target).body, old_page);
  }
}

TEST_F(AdminFacts, OneVariantsSuccessDoesNotHideAnothersFailure) {
  for (const std::string broken : {"de", "en"}) {
    origin.serve_pages({"Vary: Accept-Language"});
    start();
    for (const char* language : {"de", "en"}) get("/", {concat("Accept-Language: ", language)});
    origin.handle([broken](Render& render) {
      render.reply(render.request.header("Accept-Language") == broken ? 500 : 200, {"Vary: Accept-Language"},
                   "");
    });
    const Message answer = admin_post("/refresh", R"({"url": "http://site.test/"})");
    EXPECT_EQ(answer.status(), 502);
    EXPECT_THAT(answer.body, HasSubstr(R"("status":500)"));
  }
}

TEST_F(AdminFacts, APurgeListsTheOtherCopiesOfItsPathAndTheLogKeepsItsParameterNames) {
  start();
  for (const char* target : {"/a", "/a?ref=secret&hunter2", "/%61?page=2", "/ab", "/a/"}) get(target);
  get("/a?page=3", {"Host: other.test"});
  const admin::Json left = copies_left_by_purging("http://site.test/a?ref=secret&hunter2");
  EXPECT_EQ(left["urls"], admin::Json::array({"http://site.test/%61?page=2", "http://site.test/a"}));
  EXPECT_EQ(left["may_be_more"], false);
  EXPECT_EQ(stats()["purges"][0]["text"], "http://site.test/a?ref=***&***");

  admin_post("/purge", R"({"prefix": "http://site.test/a?"})");
  EXPECT_EQ(copies_left_by_purging("http://site.test/a")["urls"], admin::Json::array());
  EXPECT_EQ(get("/ab").outcome(), "HIT");
}

TEST_F(AdminFacts, TheListOfOtherCopiesIsBoundedAndLeavesOutWhatASoftPurgeHasCovered) {
  start();
  for (int page = 10; page < 40; ++page) get(concat("/a?page=", page));
  const admin::Json left = admin::Json::parse(
      admin_post("/purge",
                 R"({"url": "http://site.test/a?page=10", "soft": true, "list_other_copies": true})")
          .body)["other_copies"];
  ASSERT_EQ(left["urls"].size(), 20U);
  EXPECT_EQ(left["urls"][0], "http://site.test/a?page=11");
  EXPECT_EQ(left["may_be_more"], true);
  for (const char* order :
       {R"({"tag": "a", "list_other_copies": true})", R"({"url": "http://a/", "list_other_copies": 1})"})
    EXPECT_EQ(admin_post("/purge", order).status(), 400);
}

TEST_F(AdminFacts, APageOnDiskIsFoundWithoutItsSchemeBeforeAnyVisitorHasCome) {
  const std::string with_disk = concat("cache: {disk: ", dir.path("disk"), '}');
  start("ttl: 1h", with_disk);
  get("/a/", {"Host: www.xn--bcher-kva.example"});
  start("ttl: 1h", with_disk);
  EXPECT_THAT(stored_matches("b%C3%BCcher.example/a"), ElementsAre("http://www.xn--bcher-kva.example/a/"));
  EXPECT_THAT(admin_post("/purge", R"({"url": "http://www.bücher.example/a/"})").body,
              HasSubstr(R"("purged":1)"));
}

TEST(TypedUrl, AnInternationalHostIsSpelledAsABrowserSendsIt) {
  const auto spelled = [](std::string_view text) {
    return admin::parse_typed_url(text).value_or(http::Url{"", "refused", ""}).text();
  };
  EXPECT_EQ(spelled("https://Bücher.example:8443/ü?ü"), "https://xn--bcher-kva.example:8443/%C3%BC?%C3%BC");
  EXPECT_EQ(spelled("http://ПРИМЕР.рф"), "http://xn--e1afmkfd.xn--p1ai/");
  EXPECT_EQ(spelled("http://例え.テスト/"), "http://xn--r8jz45g.xn--zckzah/");
  EXPECT_EQ(spelled("http://[::1]:80/a.b"), "http://[::1]:80/a.b");
  for (const char* text : {"http://b\xFC.example/", "http://ü ü/", "bücher.example", "http://"})
    EXPECT_EQ(spelled(text), "://refused") << text;
}

TEST_F(AdminFacts, ACrawlerOnManyAddressesIsNamedByItsUserAgentInBothModes) {
  for (const char* mode : {"cache", "observe"}) {
    start("ttl: 60s", concat("trusted_proxies: [127.0.0.1]\nmode: ", mode));
    origin.gate.close();
    std::vector<Wire> clients;
    clients.reserve(5);
    for (int i = 0; i < 5; ++i) {
      clients.push_back(
          ask(concat("/page/", i),
              {concat("X-Forwarded-For: 192.0.2.", i),
               i == 0 ? "User-Agent: Firefox" : "User-Agent: ExampleBot " + std::string(999, 'x')}));
    }
    await_held(5);
    advance(500ms);
    origin.gate.open();
    responses(clients);
    const admin::Json greediest = stats()["origins"][0]["greediest_agents"][0];
    EXPECT_EQ(greediest["name"], "ExampleBot " + std::string(245, 'x'));
    EXPECT_NEAR(greediest["share"].get<double>(), 0.8, 0.01);
    EXPECT_TRUE(eventually([&] { return stats()["origins"][0]["greediest_agents"][0]["active"] == 0; }));
  }
}

TEST_F(AdminFacts, ReadingTheFiguresShowsThatAnOriginHasDiedAndComeBackWithoutARequest) {
  const uint16_t port = reserve_port().port();
  auto app = std::make_unique<TestOrigin>("127.0.0.1", port);
  start("ttl: 1h", "origin: " + app->url());
  get();
  app.reset();
  EXPECT_TRUE(eventually([&] { return advance(1s), replica()["up"] == false; }));
  EXPECT_EQ(replica()["state"], "unreachable");
  app = std::make_unique<TestOrigin>("127.0.0.1", port);
  EXPECT_TRUE(eventually([&] { return advance(1s), replica()["state"] == "up"; }));
  EXPECT_EQ(replica()["up"], true);
  EXPECT_EQ(app->renders(), 0U);
}

TEST_F(AdminFacts, AnOriginIsCheckedOnlyWhenTheFiguresAreReadAndAtMostOnceASecond) {
  start();
  get();
  stats();
  advance(10s);
  admin_get("/metrics");
  EXPECT_EQ(origin.connections(), 1U);
  EXPECT_TRUE(eventually([&] { return replica()["tried_seconds_ago"] == 0; }));
  EXPECT_EQ(replica()["answered_seconds_ago"], 10);
  EXPECT_TRUE(eventually([&] { return origin.connections() == 2; }));
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(AdminFacts, OldErrorsAreNotShownAsTheOriginsState) {
  fail_with(500);
  start();
  for (const char* target : {"/a", "/b", "/c"}) get(target);
  EXPECT_EQ(replica()["state"], "failing");
  advance(11s);
  EXPECT_EQ(replica()["state"], "unknown");
}

}  // namespace herdless::test
