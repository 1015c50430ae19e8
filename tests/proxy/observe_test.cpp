#include "support/proxy_test.hpp"

namespace herdless::test {

// A made-up app, whose names say nothing. Each page has a nonce and a clock.
class Observing : public ProxyTest {
 protected:
  Observing() {
    origin.handle([](Render& render) {
      const std::string path(http::path_of(render.request.target()));
      const auto cookie = [&](const std::string& name) {
        const std::string all = "; " + render.request.header("Cookie");
        const size_t at = all.find("; " + name + '=');
        return at == std::string::npos ? ""
                                       : std::string(http::before(all.substr(at + 3 + name.size()), ';'));
      };
      const std::string who = path == "/where" ? render.request.header("X-Forwarded-For")
                              : path == "/api" ? render.request.header("X-Zq")
                                               : "";
      const std::string query = render.request.target().find("n=2") != std::string::npos ? "second" : "first";
      render.reply(
          200, {"Content-Type: text/html", path == "/open" ? "Cache-Control: public, max-age=600" : "A: b"},
          concat("<script nonce='", std::hash<std::string>()(concat(render.number)), "'></script><p>Hello ",
                 cookie("k1").empty() ? "guest" : "member", " at 12:", 10 + render.number % 50, "</p><h1>",
                 path, " in ", cookie("k3"), " words, ", query, " part for ", who.substr(0, who.find(',')),
                 " only</h1>"));
    });
  }

  void observe(const std::string& more = "") {
    start("", "mode: observe\ntrusted_proxies: [127.0.0.1]\n" + more);
  }
  // Gives the share of hits.
  double browse(int count) {
    Random random(1);
    double hits = 0;
    for (int i = 0; i < count; ++i) {
      const uint64_t visitor = random.bits() % 40;
      const std::array<std::string, 8> targets{"/",
                                               "/",
                                               "/open",
                                               "/where",
                                               "/api",
                                               "/?n=2",
                                               concat("/?r=", random.bits()),
                                               concat("/a/", random.bits() % 6)};
      const std::string& target = targets.at(random.bits() % targets.size());
      const std::string cookies = concat(visitor % 8 == 0 ? concat("k1=member-secret-", visitor, "; ") : "",
                                         visitor % 3 != 0 ? concat("k2=tracker-secret-", visitor, "; ") : "",
                                         visitor % 5 == 1 ? "k3=de" : "");
      Lines headers{concat("X-Forwarded-For: 192.0.2.", 100 + visitor)};
      if (!cookies.empty()) headers.push_back("Cookie: " + cookies);
      if (target == "/api" && visitor % 2 == 0) headers.push_back(concat("X-Zq: caller-secret-", visitor));
      const Message page = get(target, headers);
      EXPECT_THAT(page.body, HasSubstr(visitor % 8 == 0 ? "Hello member" : "Hello guest")) << target;
      EXPECT_THAT(page.body, HasSubstr(visitor % 5 == 1 ? " in de " : " in  "));
      EXPECT_THAT(page.body, HasSubstr(target == "/?n=2" ? "second" : "first"));
      EXPECT_THAT(page.body,
                  HasSubstr(target == "/where"                     ? concat("for 192.0.2.", 100 + visitor)
                            : target == "/api" && visitor % 2 == 0 ? concat("secret-", visitor, " only")
                                                                   : "for  only"));
      hits += page.outcome() == "HIT" ? 1 : 0;
      advance(25ms);
    }
    return hits / count;
  }
  admin::Json advice(const std::string& query = "") const {
    return admin::Json::parse(admin_get("/advice" + query).body);
  }
  void apply(const admin::Json& given) const {
    dir.write("test.yaml", given["config"]);
    ASSERT_EQ(admin_post("/reload", "").status(), 200) << given["config"];
  }
};

TEST_F(Observing, EverythingPassesUntouchedAndNothingIsStoredOrQueued) {
  origin.serve_pages({"Cache-Control: max-age=60", "Set-Cookie: a=b", "Server: app"});
  start(
      "ttl: 60s, ttl_mode: force, redirect: 'https://', headers: {request: {remove: [X-A]}, response: "
      "{remove: [Server]}}",
      "mode: observe\norigin: {url: ORIGIN, max_concurrency: 1}\nwarm: [http://site.test/warm]");
  origin.gate.close();
  std::vector<Wire> clients;
  while (clients.size() < 3)
    clients.push_back(ask("/?utm_source=a", {"Cookie: id=1", "X-A: b", "Accept-Encoding: br"}));
  await_held(3);
  origin.gate.open();
  for (const Message& answer : responses(clients))
    EXPECT_EQ(concat(answer.header("Set-Cookie"), answer.header("Server"), answer.header("Cache-Status")),
              "a=bappherdless; fwd=bypass; detail=observing");
  const Message sent = origin.last_request();
  EXPECT_EQ(concat(sent.target(), sent.header("Cookie"), sent.header("X-A"), sent.header("Accept-Encoding")),
            "/?utm_source=aid=1bbr");
  EXPECT_EQ(origin.renders(), 3U);
  EXPECT_EQ(figure("entries"), 0);
}

TEST_F(Observing, TheAdviceLeaksNothingAndPredictsItsHits) {
  observe();
  browse(800);
  const admin::Json given = advice();
  EXPECT_THAT(
      given["config"].get<std::string>(),
      AllOf(HasSubstr("mode: cache"), HasSubstr("ignore_also: [k2]"), HasSubstr("key: [k3]"),
            HasSubstr("ignore_also: [r]"), HasSubstr("/a/*"), HasSubstr("# Cookie k2 changed nothing in ")));
  EXPECT_THAT(given.dump(), Not(HasSubstr("secret-")));
  apply(given);
  const double hits = browse(800);
  EXPECT_GT(hits, 0.6) << given["config"].get<std::string>();
  EXPECT_NEAR(given["hit_ratio"].get<double>(), hits, 0.05);
}

TEST_F(Observing, WhatItIsUnsureOfStaysUncachedUntilItIsAccepted) {
  observe("x-secret: ${PATH}  # stays");
  get("/once", {"Cookie: k9=1"});
  const admin::Json careful = advice();
  EXPECT_THAT(careful["config"].get<std::string>(),
              AllOf(HasSubstr("x-secret: ${PATH}  # stays"), Not(HasSubstr("k9")), Not(HasSubstr("ttl"))));
  EXPECT_EQ(careful["hit_ratio"], 0);
  apply(advice("?accept=cookie:k9,pages:/*"));
  get("/once");
  EXPECT_EQ(get("/once", {"Cookie: k9=1"}).outcome(), "HIT");
}

TEST_F(Observing, APageThatMayBeMadeForItsVisitorGetsNoLifetime) {
  origin.handle([](Render& render) {
    const std::string path(render.request.target());
    const std::string random = concat("a1B2", std::hash<std::string>()(concat(render.number)), "c3D4");
    const std::string who = render.request.header("X-Who") + render.request.header("X-Caller");
    const std::map<std::string, std::string> bodies{
        {"/json", concat("[\"", random, "\"]")},
        {"/form", "<input name=csrf value='" + random + "'>"},
        {"/link", "<a href='/inbox/" + random + "'>"},
        {"/named", "Hello " + std::string(render.number % 20 + 3, 'a')},
        {"/long", std::string(1'100'000, ' ') + who},
        {"/phone", who.empty() ? "447700900000" : concat("4477009", 10'000 + who.back())},
        {"/hr/me", "Payslip"}};
    render.reply(200,
                 {path == "/json" ? "Content-Type: application/json" : "Content-Type: text/html",
                  "X-User: " + (path == "/head" && !who.empty() ? who : "guest")},
                 bodies.contains(path) ? bodies.at(path) : "<script nonce='" + random + "'>");
  });
  observe();
  for (const char* path : {"/json", "/form", "/link", "/named", "/long", "/fine", "/hr/a", "/hr/b", "/hr/c",
                           "/head", "/phone", "/reset/Zx81kQ0pLm27Ty5vB9"}) {
    for (int i = 0; i < 4; ++i) get(path), advice();
  }
  get("/hr/me", {"X-Staff: 1"});
  get("/head", {"X-Who: a"});
  const admin::Json given = advice();
  const std::string file = given["config"];
  for (const char* part : {"/json", "/form", "/link", "/named", "/long", "/hr/*", "/reset"})
    EXPECT_THAT(file, Not(HasSubstr(part)));
  EXPECT_THAT(file, AllOf(HasSubstr("/fine"), HasSubstr("key: [x-who]")));
  EXPECT_THAT(given.dump(), Not(HasSubstr("Zx81")));
  get("/phone", {"X-Caller: b"});
  EXPECT_THAT(advice()["config"].get<std::string>(), HasSubstr("x-caller changed pages such as /phone"));
}

// So unlike that of another edition that the two are not compared in detail.
std::string long_page_in(const std::string& edition) {
  std::string page;
  for (int i = 0; i < 100; ++i) append(page, "<li>item ", i, " ", edition, " list</li>");
  return page;
}

TEST_F(Observing, ABusyPagesLifetimeComesFromAllItsChangesAndNotFromItsLatestRendersAlone) {
  origin.handle([](Render& render) {
    const std::string edition(1, static_cast<char>('a' + render.number / 100));
    const std::string path(render.request.target());
    render.reply(200, {"Content-Type: text/html"},
                 path == "/edited"      ? "<p>The story is " + edition
                 : path == "/rewritten" ? long_page_in(edition)
                                        : "<p>Welcome in " + render.request.header("Accept-Language"));
  });
  observe();
  for (int i = 0; i < 330; ++i) {
    for (const char* path : {"/edited", "/rewritten", "/steady"})
      get(path, {path[1] == 's' && i % 5 == 0 ? "Accept-Language: de" : "Accept-Language: en"});
    advance(100ms);
  }
  EXPECT_THAT(advice()["config"].get<std::string>(),
              AllOf(HasSubstr("[/edited, /rewritten], ttl: 2s"), HasSubstr("/steady, ttl: 1m"),
                    HasSubstr("with 0 real changes in 65s")));
}

TEST_F(Observing, APageWithAWhollyOtherLayoutForSomeVisitorsGetsNoLifetime) {
  origin.handle([](Render& render) {
    const bool is_apart = render.request.target() == "/a/home" && render.request.has("User-Agent");
    render.reply(200, {"Content-Type: text/html"}, long_page_in(is_apart ? "phone" : "desktop"));
  });
  observe();
  for (int i = 0; i < 40; ++i) {
    for (const char* path : {"/a/1", "/a/2", "/a/3", "/a/home"})
      get(path, i % 10 == 3 ? Lines{"User-Agent: Mobile"} : Lines());
  }
  EXPECT_THAT(advice()["config"].get<std::string>(), HasSubstr("{path: [/a/1, /a/2, /a/3], ttl: 1m"));
}

TEST_F(Observing, TheEvidenceNamesThePageThatIsPublicAndCountsEachAnswerOnce) {
  observe();
  for (int i = 0; i < 12; ++i) {
    for (const char* path : {"/", "/open"}) get(path), get(path, {concat("Cookie: k1=member-secret-", i)});
  }
  origin.handle([](Render& render) {
    render.reply(200, {"Link: </wp-json/>; rel=\"https://api.w.org/\""}, "<meta content=\"WordPress\">");
  });
  for (int i = 0; i < 5; ++i) get("/blog");
  EXPECT_THAT(advice("?preset=off").dump(),
              AllOf(HasSubstr("k1 changed pages such as /open"), HasSubstr("5 answers had the marks")));
}

TEST_F(Observing, APageIsFoundByItsPathThoughNoneHasBeenRenderedSinceTheStart) {
  const std::string with_disk = concat("cache: {disk: ", dir.path("disk"), '}');
  start("ttl: 1h", with_disk);
  get("/kept");
  start("ttl: 1h", with_disk);
  ASSERT_EQ(get("/kept").outcome(), "HIT");
  EXPECT_EQ(admin::Json::parse(admin_get("/find?url=/kept").body)["candidates"][0]["stored"], true);
}

TEST_F(Observing, ASessionOrAParameterIsNotIgnoredOnOtherPagesEvidence) {
  origin.handle([](Render& render) { render.reply(200, {"Set-Cookie: zz=1; HttpOnly"}, "same"); });
  observe();
  for (int i = 0; i < 15; ++i) get("/"), get(concat("/?ref=", i)), get("/", {concat("Cookie: zz=", i)});
  get("/order?ref=77");
  EXPECT_THAT(advice()["config"].get<std::string>(), Not(HasSubstr("ignore_also")));
}

TEST_F(Observing, AHeaderIsNotClearedByAnotherQuerysPage) {
  observe();
  for (int i = 0; i < 8; ++i) get("/"), get("/", {concat("X-Staff: ", i)});
  get("/?n=2", {"X-Staff: 9"});
  EXPECT_THAT(advice()["config"].get<std::string>(), HasSubstr("key: [x-staff]"));
}

TEST_F(Observing, AGreetingBesideAClockIsSeenThoughAMemberCameFirst) {
  observe();
  for (int i = 0; i < 10; ++i) get("/", {concat("Cookie: k1=member-secret-", i)}), get("/");
  EXPECT_THAT(advice().dump(), AllOf(HasSubstr("Cookie k1 changed pages"), Not(HasSubstr("ignore_also"))));
}

TEST_F(Observing, ARoutesOwnListDoesNotHideALogin) {
  observe("routes: [{path: /open, cookies: {bypass: [other]}}]");
  for (int i = 0; i < 6; ++i) get("/open"), get("/open", {concat("Cookie: k1=member-secret-", i)});
  apply(advice());
  get("/open", {"Cookie: k1=member-secret-1"});
  EXPECT_THAT(get("/open").body, HasSubstr("Hello guest"));
}

TEST_F(Observing, AnAppsPurgeGoesOnToTheOrigin) {
  observe("preset: wordpress");
  Wire client = connect();
  client.send("PURGE /a HTTP/1.1\r\nHost: site.test\r\n\r\n");
  client.response();
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Observing, ANewRouteKeepsTheSettingsOfTheOneThatHadItsPages) {
  observe("routes:\n  - {path: /a/*, headers: {response: {set: {X-Mine: '1'}}}}");
  for (int i = 0; i < 4; ++i) get("/a/1");
  apply(advice());
  get("/a/1");
  const Message page = get("/a/1");
  EXPECT_EQ(page.outcome() + page.header("X-Mine"), "HIT1");
}

TEST_F(Observing, AnAppWithAPresetIsKnownByItsAnswersAndNotByWhatClientsSend) {
  observe();
  for (int i = 0; i < 5; ++i) get("/wp-content/a", {"Cookie: wordpress_logged_in_1=a"});
  EXPECT_THAT(advice()["config"].get<std::string>(), Not(HasSubstr("preset")));
  origin.serve_pages({"Link: <http://site.test/wp-json/>; rel=\"https://api.w.org/\""});
  for (int i = 0; i < 5; ++i) get("/");
  EXPECT_THAT(advice()["config"].get<std::string>(), HasSubstr("preset: wordpress"));
  EXPECT_THAT(advice("?preset=off")["config"].get<std::string>(), Not(HasSubstr("preset:")));
}

TEST_F(Observing, WhileCachingItWarnsOfASharedPageThatLooksPersonal) {
  start();
  get("/api", {"X-Zq: caller-secret-1"});
  get("/");
  const admin::Json findings = advice()["findings"];
  EXPECT_EQ(findings[0]["text"],
            "http://site.test/api is shared, and looks personal: it goes by header x-zq.");
  EXPECT_NE(findings[1]["level"], "warning");
  EXPECT_TRUE(eventually([&] { return advance(1min), log().find("looks personal") != std::string::npos; }));
  EXPECT_THAT(log(), HasSubstr("Z warning http://site.test/api is shared"));
}

TEST_F(Observing, ATraceShowsBothSidesOfTheChosenRequestsWithSecretsMasked) {
  origin.serve_pages({"Set-Cookie: id=secret; Path=/"});
  start("ttl: 60s, headers: {request: {set: {X-Proxy: secret}}}");
  Wire trace(service->admin_address().value());
  trace.send("GET /trace?url=/a* HTTP/1.0\r\nHost: localhost\r\n\r\n");
  ASSERT_EQ(trace.read_head().status(), 200);
  get("/other");
  get("/a?token=secret&b=c", {"Cookie: id=secret", "Authorization: Bearer secret", "X-A: \xC2\x9B",
                              "Referer: /x;jsessionid=secret?next=%2F%3Ftoken%3Dsecret#access_token=secret"});
  std::string text;
  while (text.find("done: 200") == std::string::npos) text += trace.read(1);
  for (const char* part : {"* fetch for one client http://site.test/a?token=***&b=c", "> Cookie: id=***",
                           "uthorization: ***", "< Set-Cookie: id=***; Path=/", "route default, key",
                           "lookup: nothing in memory; cannot share a fetch (", " ms  has the head",
                           "< X-Cache: BYPASS", "> Via: ", "\\xc2\\x9b"})
    EXPECT_THAT(text, HasSubstr(part));
  EXPECT_THAT(text, AllOf(Not(HasSubstr("secret")), Not(HasSubstr("/other"))));
}

TEST_F(Observing, AHeaderThatCostsHitsIsNamedWithItsLineAndACsrfCookieIsNeverIgnored) {
  observe();
  for (int i = 0; i < 300; ++i) {
    Lines lines{concat("X-Forwarded-For: 192.0.2.", 100 + i % 40), concat("X-Visit-Id: ", i),
                concat("X-Amz-Cf-Id: ", i), concat("X-Shop-Key: ", i)};
    if (i % 2 == 0) lines.push_back(concat("Cookie: csrftoken=", i % 40));
    get(concat("/a/", i % 3), lines);
    advance(100ms);
  }
  const std::string findings = advice()["findings"].dump();
  EXPECT_THAT(findings, HasSubstr("add `headers: {ignore: [x-visit-id]}`"));
  EXPECT_THAT(findings, AllOf(Not(HasSubstr("x-amz-cf-id")), Not(HasSubstr("ignore: [x-shop-key]"))));
  const std::string file = advice("?accept=header:x-visit-id,cookie:csrftoken")["config"];
  EXPECT_THAT(file, AllOf(HasSubstr("ignore: [x-visit-id]"), Not(HasSubstr("csrftoken"))));
}

}  // namespace herdless::test
