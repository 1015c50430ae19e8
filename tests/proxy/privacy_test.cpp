#include "support/proxy_test.hpp"

namespace herdless::test {

class Privacy : public ProxyTest {
 protected:
  void echo_cookies(const Lines& headers = {}) {
    origin.handle(
        [headers](Render& render) { render.reply(200, headers, "for " + render.request.header("Cookie")); });
  }
};

TEST_F(Privacy, APrivatePageGoesOnlyToItsRequestAndTheOthersFetchInParallel) {
  for (const char* refusal : {"Cache-Control: private", "Set-Cookie: id=fresh"}) {
    origin.serve_pages({refusal});
    start();
    origin.gate.close();
    auto first_wave = park(20);
    origin.gate.admit(1);
    await_held(19);
    origin.gate.admit(19);
    EXPECT_EQ(bodies(responses(first_wave)).size(), 20U);

    std::vector<Wire> second_wave;
    while (second_wave.size() < 20) second_wave.push_back(ask("/"));
    await_held(20);
    origin.gate.open();
    EXPECT_EQ(outcomes(responses(second_wave)), (Tally{{"200 BYPASS", 20}}));
    EXPECT_EQ(figure("entries"), 0);
  }
}

TEST_F(Privacy, AStorableAnswerClearsTheMarker) {
  origin.serve_pages({"Cache-Control: private"});
  start();
  EXPECT_EQ(get().header("Cache-Status"), "herdless; fwd=uri-miss; detail=private");
  origin.serve_pages({});
  EXPECT_EQ(get("/?gclid=1").outcome(), "BYPASS") << "it kept its click id, so it cannot be stored";
  EXPECT_EQ(get().outcome(), "MISS");
  EXPECT_EQ(get().body, "render 3");
}

TEST_F(Privacy, TwoUsersAndAStrangerEachSeeOnlyTheirOwnPage) {
  echo_cookies();
  start();
  origin.gate.close();
  Wire first = ask("/me", {"Cookie: _ga=1; session=a"});
  Wire second = ask("/me", {"Cookie: session=b"});
  await_held(2);
  origin.gate.open();
  EXPECT_EQ(first.response().body, "for _ga=1; session=a");
  EXPECT_EQ(second.response().body, "for session=b");
  EXPECT_EQ(get("/me").body, "for ");
  const Message again = get("/me", {"Cookie: session=a"});
  EXPECT_EQ(again.body, "for session=a");
  EXPECT_EQ(again.header("Cache-Status"), "herdless; fwd=bypass; detail=cookie");
  EXPECT_EQ(get("/me").outcome(), "HIT");
}

TEST_F(Privacy, AnAnswerToCredentialsLeavesNoMarkerAndNoBackoff) {
  origin.handle([](Render& render) {
    const std::string user = render.request.header("Authorization");
    render.reply(user == "broken" ? 500 : 200, {user.empty() ? "X: y" : "Cache-Control: private"}, "");
  });
  start();
  for (const char* user : {"a", "broken", "broken", "broken", "broken"})
    get("/", {concat("Authorization: ", user)});
  origin.gate.close();
  auto strangers = park(2);
  origin.gate.open();
  EXPECT_EQ(outcomes(responses(strangers)), (Tally{{"200 MISS", 1}, {"200 COLLAPSED", 1}}));
}

TEST_F(Privacy, CredentialsReadAndWritePublicPagesAndShareTheirFlights) {
  origin.serve_pages({"Cache-Control: public"});
  start();
  EXPECT_EQ(get("/", {"Authorization: a"}).outcome(), "MISS");
  EXPECT_EQ(get("/", {"Cookie: session=b"}).outcome(), "HIT");
  advance(61s);
  origin.gate.close();
  auto users = park(10, "/", {"Authorization: c"});
  origin.gate.open();
  EXPECT_EQ(bodies(responses(users)), (Tally{{"render 2", 10}}));
}

TEST_F(Privacy, APublicPageIsStoredEvenIfEveryVisitorHasASessionAndAnalytics) {
  echo_cookies({"Cache-Control: public"});
  start();
  for (const char* outcome : {"BYPASS", "MISS", "HIT"})
    EXPECT_EQ(get("/", {"Cookie: _ga=1; id=2"}).outcome(), outcome);
  EXPECT_THAT(get().body, Not(HasSubstr("_ga")));
}

TEST_F(Privacy, APageThatStopsBeingPublicIsFetchedAgainByEachUser) {
  echo_cookies({"Cache-Control: public"});
  start();
  get();
  advance(61s);
  echo_cookies();
  origin.gate.close();
  auto first = park(1, "/", {"Cookie: id=a"});
  auto second = park(1, "/", {"Cookie: id=b"});
  origin.gate.open();
  EXPECT_EQ(first[0].response().body, "for id=a");
  EXPECT_EQ(second[0].response().body, "for id=b");
  EXPECT_EQ(get().body, "for ");
}

TEST_F(Privacy, ABackgroundFetchCarriesTheVariedHeadersAndNobodysCredentials) {
  origin.serve_pages({"Cache-Control: public", "Vary: Accept-Language"});
  start("ttl: 60s, stale_while_revalidate: 60s");
  get("/", {"Accept-Language: de"});
  advance(61s);
  EXPECT_EQ(get("/", {"Accept-Language: de", "Cookie: id=a", "Authorization: b"}).outcome(), "STALE");
  await_figure("flights", 0);
  EXPECT_FALSE(origin.request(2).has("Cookie") || origin.request(2).has("Authorization"));
  EXPECT_EQ(origin.request(2).header("Accept-Language"), "de");
}

TEST_F(Privacy, ACookieOnA304GoesOnlyToTheRequestThatCausedIt) {
  origin.handle([](Render& render) {
    if (!render.request.has("If-None-Match")) return render.page({"ETag: \"a\""});
    render.reply(304, {"Set-Cookie: id=a"}, "");
  });
  start();
  get();
  advance(61s);
  origin.gate.close();
  auto first = park(1);
  auto second = park(1);
  origin.gate.open();
  const Message answer = first[0].response();
  EXPECT_EQ(answer.body, "render 1");
  EXPECT_TRUE(answer.has("Set-Cookie"));
  EXPECT_FALSE(second[0].response().has("Set-Cookie"));
}

TEST_F(Privacy, ClickIdsAndAnalyticsCookiesNeitherSplitThePageNorGetIntoIt) {
  origin.handle([](Render& render) {
    render.reply(301, {"Location: /new?a=1#top", "Vary: Cookie"},
                 render.request.target() + render.request.header("Cookie"));
  });
  start();
  for (int i = 0; i < 100; ++i) {
    const Message answer = get(concat("/old?gclid=", i, "&a=1"), {concat("Cookie: _ga=", i)});
    ASSERT_EQ(answer.header("Location"), concat("/new?a=1&gclid=", i, "#top"));
    ASSERT_EQ(answer.body, "/old?a=1");
  }
  EXPECT_EQ(get("/old?a=1").header("Location"), "/new?a=1#top");
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Privacy, IgnoredParametersDoNotFollowARedirectToAnotherSite) {
  origin.handle([](Render& render) { render.reply(302, {"Location: http://other.test/"}, ""); });
  start();
  EXPECT_EQ(get("/?gclid=1").header("Location"), "http://other.test/");
}

TEST_F(Privacy, KeyCookiesSelectASharedVariant) {
  echo_cookies();
  start("ttl: 60s, cookies: {key: [lang]}");
  EXPECT_EQ(get("/", {"Cookie: lang=de; _ga=1"}).body, "for lang=de");
  EXPECT_EQ(get("/", {"Cookie: lang=fr"}).body, "for lang=fr");
  EXPECT_EQ(get("/", {"Cookie: _ga=2; lang=de"}).outcome(), "HIT");
  EXPECT_EQ(get().body, "for ");
}

TEST_F(Privacy, ForceDropsCredentialsAndCookiesButNeverCoversAnAmbiguousPath) {
  echo_cookies({"Cache-Control: private", "Set-Cookie: a=b"});
  start("", "routes: [{path: /static/*, ttl: 1h, ttl_mode: force}]");
  const Message forced = get("/static/a%20b", {"Cookie: id=a"});
  EXPECT_EQ(forced.body, "for ");
  EXPECT_FALSE(forced.has("Set-Cookie"));
  EXPECT_EQ(origin.last_request().target(), "/static/a%20b");
  for (const char* path : {"/static/../account", "/static/..%2Faccount", "/static//a"}) {
    EXPECT_EQ(get(path, {"Cookie: id=a"}).outcome(), "BYPASS");
    EXPECT_EQ(origin.last_request().target(), path);
  }
  EXPECT_EQ(figure("entries"), 1);
}

TEST_F(Privacy, WhatCouldChangeTheMeaningOfARequestBypassesTheCache) {
  start("ttl: 60s, query: {bypass: [preview]}", "routes: [{path: /live, cache: false}]");
  for (const char* line : {"X-HTTP-Method-Override: HEAD", "X-Original-URL: /admin", "SCRIPT_NAME: /x"}) {
    EXPECT_THAT(get("/", {line}).header("Cache-Status"), HasSubstr("detail=override-header"));
  }
  EXPECT_EQ(raw(request_text("/", {"Content-Length: 3"}) + "a=1").outcome(), "BYPASS");
  EXPECT_EQ(get("/?a&%70review=1").outcome(), "BYPASS");
  EXPECT_EQ(get("/live").outcome(), "BYPASS");
  EXPECT_EQ(figure("entries"), 0);
}

TEST_F(Privacy, EachHostAndPortHasItsOwnEntry) {
  origin.handle([](Render& render) { render.reply(200, {}, render.request.header("Host")); });
  start();
  for (const char* outcome : {"MISS", "HIT"}) {
    for (const char* host : {"a.test", "b.test", "a.test:81", "a.test:80", "A.test"}) {
      const Message answer = get("/", {concat("Host: ", host)});
      EXPECT_EQ(answer.body, host);
      EXPECT_EQ(answer.outcome(), outcome);
    }
  }
}

TEST_F(Privacy, ForwardingHeadersFromAStrangerAreReplacedWithOneWarning) {
  start();
  get("/", {"X-Forwarded-Host: evil.test", "X-Forwarded-Proto: https", "X-Forwarded-For: 192.0.2.1"});
  EXPECT_FALSE(origin.request(1).has("X-Forwarded-Host"));
  EXPECT_EQ(origin.request(1).header("X-Forwarded-Proto"), "http");
  EXPECT_EQ(origin.request(1).header("X-Forwarded-For"), "127.0.0.1");
  EXPECT_EQ(get("/", {"Forwarded: proto=https"}).outcome(), "HIT");
  EXPECT_THAT(log(), HasSubstr("trusted_proxies"));
  EXPECT_EQ(log().find("trusted_proxies"), log().rfind("trusted_proxies"));
}

TEST_F(Privacy, WhatATrustedProxySaysOfSchemeAndHostKeepsPagesApart) {
  start("ttl: 60s", "trusted_proxies: [127.0.0.0/9]");
  for (const char* line :
       {"X-Forwarded-For: 192.0.2.1", "X-Forwarded-Proto: https", "X-Forwarded-Host: b.test"}) {
    EXPECT_EQ(get("/", {line}).outcome(), "MISS");
  }
  EXPECT_EQ(get("/", {"X-Forwarded-For: 192.0.2.2"}).outcome(), "HIT");
  EXPECT_EQ(origin.request(2).header("X-Forwarded-Proto"), "https");
}

TEST_F(Privacy, WithAForwardListASharedFetchSendsOnlyThoseAndTheVariedHeaders) {
  origin.handle([](Render& render) {
    render.reply(200, {"Vary: X-Theme"}, "theme " + render.request.header("X-Theme"));
  });
  start("ttl: 60s, headers: {forward: [Accept]}");
  EXPECT_EQ(get("/", {"Accept: a", "X-Theme: dark", "User-Agent: b"}).body, "theme dark");
  EXPECT_TRUE(origin.last_request().has("Accept"));
  EXPECT_FALSE(origin.last_request().has("User-Agent"));
}

TEST_F(Privacy, OnAForcedRouteARequestThatFetchesAloneIsAStrangersToo) {
  origin.handle([](Render& render) { render.reply(302, {}, ""); });
  start("ttl: 60s, ttl_mode: force");
  get();
  echo_cookies({"Cache-Control: public", "Set-Cookie: a=b"});
  const Message answer = get("/", {"Cookie: id=a"});
  EXPECT_EQ(answer.body, "for ");
  EXPECT_FALSE(answer.has("Set-Cookie"));
  EXPECT_EQ(get().outcome(), "HIT");
}

TEST_F(Privacy, OneOddClientsRefusalDoesNotEndCoalescing) {
  origin.handle([](Render& render) { render.reply(render.request.has("X-Odd") ? 406 : 200, {}, ""); });
  start();
  origin.gate.close();
  auto odd = park(1, "/", {"X-Odd: 1"});
  auto others = park(30);
  origin.gate.open();
  for (const Message& answer : responses(others)) EXPECT_EQ(answer.status(), 200);
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Privacy, AStrangerDoesNotInheritTheFailureOfAUsersFetch) {
  origin.serve_pages({"Cache-Control: s-maxage=1"});
  start("");
  get("/", {"Cookie: id=a"});
  advance(2s);
  origin.handle(
      [](Render& render) { render.request.has("Cookie") ? render.reply(500, {}, "") : render.page(); });
  origin.gate.close();
  auto user = park(1, "/", {"Cookie: id=broken"});
  auto stranger = park(1);
  origin.gate.open();
  EXPECT_EQ(user[0].response().status(), 500);
  EXPECT_EQ(stranger[0].response().status(), 200);
}

TEST_F(Privacy, ARangeDoesNotRepeatARequestThatWasRedirected) {
  origin.handle([](Render& render) { render.reply(302, {"Set-Cookie: id=a"}, ""); });
  start();
  EXPECT_TRUE(get("/one-time-link", {"Range: bytes=0-"}).has("Set-Cookie"));
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Privacy, AMembersPageWithAZeroSharedLifetimeNeverReachesAStranger) {
  for (const char* control :
       {"max-age=0, s-maxage=0", "public, no-cache", "public, max-age=0", "s-maxage=x"}) {
    origin.handle([control](Render& render) {
      const std::string user = render.request.header("Cookie");
      const Lines headers{concat("Cache-Control: ", control), "ETag: \"" + user + '"'};
      const bool unchanged = render.request.header("If-None-Match") == '"' + user + '"';
      render.reply(unchanged ? 304 : 200, headers, unchanged ? "" : "for " + user);
    });
    start();
    get("/", {"Cookie: id=a"});
    origin.gate.close();
    Wire member = ask("/", {"Cookie: id=a"});
    await_held(1);
    const int64_t waiters = figure("waiters");
    Wire stranger = ask("/");
    await_figure("waiters", waiters + 1);
    origin.gate.open();
    EXPECT_EQ(member.response().body, "for id=a");
    EXPECT_EQ(stranger.response().body, "for ") << control;
    EXPECT_EQ(get("/", {"Cookie: id=b"}).body, "for id=b") << control;
  }
}

TEST_F(Privacy, AGatewaysCopyOfTheUrlBringsNoClickIdIntoTheSharedPage) {
  start();
  EXPECT_EQ(get("/a?gclid=1", {"X-Original-URL: /a?gclid=1"}).outcome(), "MISS");
  EXPECT_FALSE(origin.request(1).has("X-Original-URL"));
  EXPECT_EQ(get("/a?gclid=2", {"X-Original-URL: /a?gclid=2"}).outcome(), "HIT");
}

TEST_F(Privacy, AThirdPartysCookieGoesToTheRequestThatCausedItAndThePageIsShared) {
  origin.handle([](Render& render) {
    const bool unchanged = render.request.has("If-None-Match");
    render.reply(unchanged ? 304 : 200,
                 {"Cache-Control: public", "ETag: \"a\"", concat("Set-Cookie: __cf_bm=", render.number)},
                 unchanged ? "" : "file");
  });
  start();
  for (const char* cookie : {"__cf_bm=1", "__cf_bm=2"}) {
    origin.gate.close();
    auto first = park(1);
    auto second = park(1);
    origin.gate.open();
    EXPECT_EQ(first[0].response().header("Set-Cookie"), cookie);
    for (const Message& other : {second[0].response(), get()}) {
      EXPECT_EQ(other.body, "file");
      EXPECT_FALSE(other.has("Set-Cookie"));
    }
    advance(61s);
  }
  EXPECT_EQ(get("/member", {"Cookie: id=a"}).header("Set-Cookie"), "__cf_bm=3");
  EXPECT_FALSE(get("/member").has("Set-Cookie"));
  EXPECT_EQ(origin.renders(), 3U);
}

TEST_F(Privacy, ACookieThatIsMerelyUnlistedOrIsListedTwiceStillKeepsAPageFromBeingShared) {
  start("ttl: 60s, cookies: {session: [AWSALB], key: [_ga]}");
  for (const std::string name : {"csrftoken", "AWSALB", "_ga"}) {
    origin.serve_pages({"Set-Cookie: __cf_bm=1", "Set-Cookie: " + name + "=1"});
    EXPECT_THAT(get('/' + name).header("Cache-Status"), HasSubstr("set-cookie"));
  }
}

TEST_F(Privacy, ConsentLoadBalancerAndBotScreenCookiesAreNoCredentials) {
  start();
  get();
  for (const char* name : {"OptanonConsent", "CookieConsent", "euconsent-v2", "AWSALB", "ARRAffinity",
                           "_abck", "datadome", "incap_ses_1_2", "ajs_anonymous_id", "_px"}) {
    EXPECT_EQ(get("/", {concat("Cookie: ", name, "=1")}).outcome(), "HIT") << name;
  }
  for (const char* name : {"AWSELBAuthSessionCookie-0", "PHPSESSID", "_app_session", "s"})
    EXPECT_EQ(get("/", {concat("Cookie: ", name, "=1")}).outcome(), "BYPASS") << name;
}

}  // namespace herdless::test
