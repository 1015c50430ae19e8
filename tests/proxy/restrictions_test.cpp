#include <future>

#include "advice/advice.hpp"
#include "support/proxy_test.hpp"

namespace herdless::test {

// The app calls every page public, although some of them are personal.
class Restricting : public ProxyTest {
 protected:
  static constexpr const char* behind_a_proxy = "trusted_proxies: [127.0.0.1]\n";

  Restricting() {
    serve([](const Render& render) {
      const std::string cookies = render.request.header("Cookie");
      const size_t at = cookies.find("sid=");
      if (at != std::string::npos) return concat("reader ", http::before(cookies.substr(at + 4), ';'));
      return render.request.has("X-Reader") ? "reader " + render.request.header("X-Reader") : "guest";
    });
  }

  // Pages under /page greet what `greeting` returns. All pages have a nonce.
  void serve(const std::function<std::string(const Render&)>& greeting) {
    origin.handle([greeting](Render& render) {
      const bool is_page = render.request.target().starts_with("/page");
      render.reply(200, {"Content-Type: text/html", "Cache-Control: public, max-age=86400"},
                   concat("<script nonce='", std::hash<std::string>()(concat(render.number)),
                          "'></script><h1>The news of the day</h1><p>Hello ",
                          is_page ? greeting(render) : "all", " and welcome to the site</p>"));
    });
  }

  // Each number is a network of its own.
  static std::string from(int network, int host = 1) {
    return concat("X-Forwarded-For: 198.", 20 + network, ".100.", 100 + host);
  }
  Message visit(int network, Lines headers = {}, const std::string& target = "/page") const {
    headers.push_back(from(network));
    return get(target, headers);
  }
  // The page is purged first, since the refresh of a guest's copy would carry no credentials.
  void render_for(const Lines& headers, const std::string& target = "/page") {
    const size_t before = origin.renders();
    admin_post("/purge", concat(R"({"url": "http://site.test)", target, R"("})"));
    advance(1s);
    get(target, headers);
    EXPECT_EQ(origin.renders(), before + 1);
    examine();
  }
  // Returns the restrictions that the samples so far have led to, as the operator is told of them.
  std::string examine() const {
    const auto told = std::make_shared<std::promise<std::string>>();
    std::future<std::string> result = told->get_future();
    service->surveyor().inspect([told, &surveyor = service->surveyor()](const auto&, const auto&) {
      std::vector<advice::Finding> findings;
      surveyor.report_restrictions(findings);
      std::string all;
      for (const advice::Finding& each : findings) all += each.text;
      told->set_value(all);
    });
    return result.get();
  }
  // A guest and two members render the page. The last one's page is left in the cache.
  void leak_by(const std::string& field, const std::string& target = "/page") {
    for (const Lines& headers : {Lines{from(0)}, Lines{from(1), field + "alice-1234"},
                                 Lines{from(2), field + "robert-5678"}, Lines{from(1), field + "alice-1234"}})
      render_for(headers, target);
  }
  bool logs(std::string_view text) const {
    return eventually([&] { return log().find(text) != std::string::npos; });
  }
  void expect_a_guests_hit(const std::string& target = "/page") const {
    EXPECT_THAT(visit(8, {}, target).body, HasSubstr("Hello guest"));
    EXPECT_EQ(visit(9, {}, target).outcome(), "HIT");
  }
};

TEST_F(Restricting, APageThatProvesPersonalStopsBeingSharedAndItsNeighboursStayHits) {
  start("", behind_a_proxy);
  visit(0, {}, "/other");
  leak_by("Cookie: sid=");
  ASSERT_TRUE(logs("http://site.test/page was shared, and has proved to be personal"));
  EXPECT_THAT(log(), HasSubstr("{path: /page, host: site.test, cookies: {bypass: [sid]}}"));
  EXPECT_THAT(examine(), AllOf(HasSubstr("depends on cookie sid"), Not(HasSubstr("is shared"))));
  expect_a_guests_hit();
  EXPECT_THAT(visit(3, {"Cookie: sid=carol"}).body, HasSubstr("Hello reader carol"));
  EXPECT_EQ(visit(0, {"Cookie: _ga=1"}).outcome(), "HIT");
  EXPECT_EQ(visit(3, {"Cookie: sid=carol"}, "/other").outcome(), "HIT");
}

TEST_F(Restricting, TheApiSaysWhatWasDoneAndItsHintsStayForTheWholeRoute) {
  start("", behind_a_proxy);
  leak_by("Cookie: sid=");
  ASSERT_TRUE(logs("proved to be personal"));
  EXPECT_THAT(admin_get("/advice").body,
              AllOf(HasSubstr("now bypass the cache"), Not(HasSubstr("is shared, and"))));
  origin.serve_pages({"Set-Cookie: visits=1"});
  visit(0, {}, "/counted");
  EXPECT_TRUE(eventually([&] {
    return admin_get("/stats").body.find(R"(defaults:\n  cookies: {ignore_also: [visits]})") !=
           std::string::npos;
  }));
}

TEST_F(Restricting, AHeaderJoinsTheKeyAndManyValuesOfItLeaveThePlainCopy) {
  start("", behind_a_proxy);
  leak_by("X-Reader: ");
  ASSERT_TRUE(logs("headers: {key: [x-reader]}"));
  expect_a_guests_hit();
  EXPECT_THAT(visit(3, {"X-Reader: carol"}).body, HasSubstr("Hello reader carol"));
  EXPECT_EQ(visit(3, {"X-Reader: carol"}).outcome(), "HIT");
  for (int i = 0; i < 100; ++i) visit(4, {concat("X-Reader: ", i)});
  EXPECT_EQ(visit(0).outcome(), "HIT");
}

TEST_F(Restricting, ANameProvesItWithoutTheCookiesValueAndTheRarerCookieIsChosen) {
  serve([](const Render& render) {
    const std::string cookies = render.request.header("Cookie");
    return cookies.ends_with("zz=1") ? "Alice" : cookies.ends_with("zz=2") ? "Robert" : "guest";
  });
  start("", behind_a_proxy);
  for (int i = 0; i < 8; ++i) {
    render_for(i == 2 || i == 6 ? Lines{from(i), concat("Cookie: aa=", i, "; zz=", i / 4 + 1)}
                                : Lines{from(i)});
    visit(9, {"Cookie: aa=9"});
  }
  ASSERT_TRUE(logs("cookies: {bypass: [zz]}"));
  expect_a_guests_hit();
  EXPECT_EQ(visit(9, {"Cookie: aa=9"}).outcome(), "HIT");
}

TEST_F(Restricting, ContentThatAllMembersGetProvesItToo) {
  serve([](const Render& render) { return render.request.has("Authorization") ? "subscriber" : "guest"; });
  start("", behind_a_proxy);
  for (int i = 0; i < 13; ++i)
    render_for(i % 2 == 1 ? Lines{from(i), concat("Authorization: Bearer ", i)} : Lines{from(i)});
  ASSERT_TRUE(logs("depends on header authorization"));
  expect_a_guests_hit();
  EXPECT_THAT(visit(1, {"Authorization: Bearer 1"}).body, HasSubstr("Hello subscriber"));
  EXPECT_EQ(visit(0).outcome(), "HIT");
}

TEST_F(Restricting, OneNetworkProvesNothingWhateverItSends) {
  serve([](const Render& render) {
    return concat(render.request.header("Cookie"), ' ', render.request.header("X-Reader"), ' ',
                  render.request.header("User-Agent"));
  });
  start("", behind_a_proxy);
  for (const char* field : {"Cookie: sid=", "X-Reader: ", "User-Agent: "}) {
    for (int i = 0; i < 6; ++i) {
      render_for({from(0)});
      render_for({from(1, i), concat(field, "a-value-that-is-long-enough-for-an-echo-", i % 3)});
    }
  }
  EXPECT_EQ(examine(), "");
  EXPECT_TRUE(eventually([&] { return visit(2, {"Cookie: sid=1"}).outcome() == "HIT"; }));
}

TEST_F(Restricting, ACopyThatShowsASessionIsDroppedAtOnceButOnlyAFewTimes) {
  start("", behind_a_proxy);
  const Lines member{"Cookie: sid=a-long-session-1234"};
  for (int i = 0; i < 3; ++i) {
    EXPECT_NE(visit(1, member).outcome(), "HIT");
    examine();
    await_figure("entries", 0);
  }
  EXPECT_THAT(log(), HasSubstr("it shows a visitor's credentials"));
  visit(1, member);
  EXPECT_EQ(examine(), "");
  // The copy of another page goes after that one would have gone.
  visit(1, member, "/page2");
  examine();
  await_figure("entries", 1);
  EXPECT_EQ(visit(1, member).outcome(), "HIT");
}

TEST_F(Restricting, EditsAndRotatingContentProveNothing) {
  start("", behind_a_proxy);
  for (const size_t renders_of_a_version : {1U, 2U, 5U}) {
    serve([=](const Render& render) {
      const size_t version = render.number / renders_of_a_version;
      return std::string(5, static_cast<char>('a' + version % (renders_of_a_version == 1 ? 3 : 26)));
    });
    for (int i = 0; i < 16; ++i) {
      render_for(i % 2 == 1 ? Lines{from(i), concat("Cookie: sid=", i)} : Lines{from(i)},
                 concat("/page", renders_of_a_version));
    }
  }
  EXPECT_EQ(examine(), "");
}

TEST_F(Restricting, APageThatShowsTheAddressIsNotCachedUntilVisitorsRefuteThat) {
  serve([](const Render& render) { return render.request.header("X-Forwarded-For"); });
  start("", behind_a_proxy);
  for (int i = 0; i < 6; ++i) render_for({from(0, i)});
  EXPECT_EQ(examine(), "");
  for (const int network : {1, 2}) render_for({from(network)});
  ASSERT_TRUE(logs("cache: false"));
  for (const int network : {3, 4})
    EXPECT_THAT(visit(network).body, HasSubstr(concat("Hello 198.", 20 + network)));

  serve([](const Render&) { return "guest"; });
  visit(5);
  examine();
  EXPECT_TRUE(eventually([&] { return visit(7).outcome() == "HIT"; }));
}

TEST_F(Restricting, ItOutlastsAReloadAndKeepsThePagesRoute) {
  TestOrigin unused;
  const auto file = [&](const std::string& mark) {
    return concat(behind_a_proxy, "origin: ", unused.url(), "\nroutes:\n  - {path: /page*, origin: ORIGIN, ",
                  "headers: {response: {set: {X-Mark: ", mark, "}}}}");
  };
  start("", file("old"));
  leak_by("Cookie: sid=", "/page%20*");
  ASSERT_TRUE(logs("with the other settings of route"));
  ASSERT_EQ(reload("", file("new")).status(), 200);
  const Message members = visit(3, {"Cookie: sid=carol"}, "/page%20*");
  EXPECT_EQ(members.outcome() + members.header("X-Mark"), "BYPASSnew");
  expect_a_guests_hit("/page%20*");
  expect_a_guests_hit("/page%20b");
  EXPECT_EQ(visit(3, {"Cookie: sid=carol"}, "/page%20b").outcome(), "HIT");
  EXPECT_EQ(unused.renders(), 0U);
}

TEST_F(Restricting, TheLineInTheLogTakesTheRestrictionsPlace) {
  start("", behind_a_proxy);
  leak_by("Cookie: sid=");
  ASSERT_TRUE(logs("{path: "));
  const std::string all = log();
  const std::string_view line = http::before(std::string_view(all).substr(all.find("{path: ")), '\n');
  ASSERT_EQ(reload("", concat(behind_a_proxy, "routes:\n  - ", line)).status(), 200);
  EXPECT_EQ(examine(), "");
  EXPECT_EQ(visit(3, {"Cookie: sid=carol"}).outcome(), "BYPASS");
}

TEST_F(Restricting, ARestartDoesNotFindThePersonalCopyOnDisk) {
  const std::string with_disk = concat(behind_a_proxy, "cache: {disk: ", dir.path("disk"), '}');
  start("", with_disk);
  leak_by("Cookie: sid=", "/page?a=1");
  ASSERT_TRUE(logs("proved to be personal"));
  start("", with_disk);
  expect_a_guests_hit("/page?a=1");
}

}  // namespace herdless::test
