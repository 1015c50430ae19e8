// A page that is tied to a cookie is never shared, and a visitor's own cookie is never replaced.
#include "support/proxy_test.hpp"

namespace herdless::test {

class Cookies : public ProxyTest {
 protected:
  // As Django does. Articles have `report` in their path, and every other page has a form.
  void serve_forms() {
    origin.handle([](Render& render) {
      if (render.request.target().find("report") != std::string::npos) return render.page();
      const std::string sent = render.request.header("Cookie");
      const std::string token = sent.starts_with("csrftoken=") ? sent : concat("csrftoken=", render.number);
      render.reply(200, {"Vary: Cookie", "Set-Cookie: " + token}, token);
    });
  }
};

TEST_F(Cookies, APageThatSetsAnIgnoredCookieIsNotSharedIfTheAppReadsThatCookie) {
  start("ttl: 60s, cookies: {ignore_also: [csrftoken, XSRF-TOKEN, connect.sid, theme]}");
  const std::vector<std::pair<Lines, const char*>> cases{
      {{"Set-Cookie: csrftoken=1"}, "BYPASS"},
      {{"Set-Cookie: XSRF-TOKEN=1", "Cache-Control: public, max-age=60"}, "BYPASS"},
      {{"Set-Cookie: connect.sid=1"}, "BYPASS"},
      {{"Set-Cookie: theme=dark", "Vary: Accept-Language, cookie"}, "BYPASS"},
      {{"Set-Cookie: theme=dark"}, "HIT"},
      {{"Set-Cookie: AWSALB=1", "Vary: Cookie"}, "HIT"}};
  for (const auto& [lines, outcome] : cases) {
    origin.serve_pages(lines);
    const std::string target = concat('/', origin.renders());
    get(target);
    EXPECT_EQ(get(target).outcome(), outcome) << lines[0];
  }
}

TEST_F(Cookies, AFormOfAnUnknownFamilyIsMadeWithTheVisitorsOwnToken) {
  serve_forms();
  for (const char* route :
       {"ttl: 60s, cookies: {session: [sessionid]}", "ttl: 60s, cookies: {ignore_also: [csrftoken]}"}) {
    start(route);
    const size_t before = origin.renders();
    EXPECT_EQ(get("/terms/", {"Cookie: csrftoken=mine"}).body, "csrftoken=mine");
    EXPECT_EQ(origin.renders(), before + 1);
  }
}

TEST_F(Cookies, AFormAmongSharedPagesIsAskedForAgainWithTheVisitorsOwnToken) {
  serve_forms();
  start("ttl: 60s, cookies: {session: [sessionid]}");
  get("/news/2026-report/");
  const Message form = get("/news/2027-open-day/", {"Cookie: csrftoken=mine"});
  EXPECT_EQ(form.body, "csrftoken=mine");
  EXPECT_EQ(form.header("Set-Cookie"), "csrftoken=mine");
  EXPECT_EQ(origin.renders(), 3U);
}

TEST_F(Cookies, NoOtherAnswerIsAskedForAgainAndNoneReplacesARemovedCookie) {
  const std::vector<std::tuple<int, Lines, const char*>> cases{
      {302, {"Location: /login", "Set-Cookie: visit=new"}, ""},
      {500, {"Set-Cookie: visit=new"}, ""},
      {200, {"Set-Cookie: visit=new", "Set-Cookie: sessionid=new"}, "sessionid=new"},
      {200, {"Cache-Control: private", "Set-Cookie: AWSALB=new"}, ""},
      {200, {"Set-Cookie: AWSALB=new", "Set-Cookie: _ga=new"}, "_ga=new"}};
  for (const auto& each : cases) {
    start("ttl: 60s, cookies: {session: [sessionid]}");
    origin.serve_pages({});
    get("/1");
    origin.handle([each](Render& render) { render.reply(std::get<0>(each), std::get<1>(each), "once"); });
    const size_t before = origin.renders();
    EXPECT_EQ(get("/2", {"Cookie: visit=mine; AWSALB=mine"}).header("Set-Cookie"), std::get<2>(each));
    EXPECT_EQ(origin.renders(), before + 1);
  }
}

TEST_F(Cookies, ASessionWhoseNameStartsLikeAnAnalyticsCookieIsACredential) {
  origin.handle([](Render& render) { render.reply(200, {}, render.request.header("Cookie")); });
  start();
  get("/");
  for (const std::string name :
       {"_cs_session", "_sp_admin_session", "_ga_tech_session", "_hjem_session", "_cs_user", "_pk_session",
        "mtm_session", "AMP_csrf", "cky-sid", "_ym_remember_token", "wp_consent_marketing"})
    EXPECT_EQ(get("/", {"Cookie: " + name + "=1"}).body, name + "=1");
  for (const std::string name :
       {"_ga_K7SIDE", "_hjSession_12", "_hjSessionUser_12", "_cs_id", "_sp_ses.1f", "sbjs_session",
        "_pk_id.1.ab", "incap_ses_1_2", "visid_incap_2", "_uetsid", "ttcsid_C1"})
    EXPECT_EQ(get("/", {"Cookie: " + name + "=1"}).outcome(), "HIT") << name;
}

TEST_F(Cookies, AMembersFirstDownloadOfAPrivateScriptHasTheirSession) {
  origin.handle([](Render& render) {
    if (!render.request.has("Cookie")) return render.reply(302, {"Location: /login"}, "");
    render.reply(200, {"Cache-Control: private"}, "the file");
  });
  start("", "routes: [{path: '*.js', ttl: 1h, cookies: {session: []}}]");
  for (int i = 0; i < 2; ++i)
    EXPECT_EQ(get("/attachments/17/a.js", {"Cookie: _app_session=1"}).body, "the file");
}

TEST_F(Cookies, APublicPageIsSharedThoughItStartsASessionThatItDoesNotDependOn) {
  origin.handle([](Render& render) {
    const bool is_public = render.request.target() != "/cart";
    render.page(
        {is_public ? "Cache-Control: public, s-maxage=60" : "Cache-Control: max-age=60",
         render.request.target() == "/euro" ? "Set-Cookie: currency=EUR" : "Set-Cookie: session=new"});
  });
  start("cookies: {set_on_public: ['*'], key: [currency]}");
  EXPECT_EQ(get("/").header("Set-Cookie"), "session=new");
  const Message hit = get("/");
  EXPECT_EQ(hit.outcome(), "HIT");
  EXPECT_FALSE(hit.has("Set-Cookie"));
  for (const char* target : {"/cart", "/euro"}) {
    get(target);
    EXPECT_EQ(get(target).outcome(), "BYPASS");
  }
  get("/euro", {"Cookie: currency=EUR"});
  EXPECT_EQ(get("/euro", {"Cookie: currency=EUR"}).outcome(), "HIT");

  origin.serve_pages({"Cache-Control: public, s-maxage=60", "Set-Cookie: session=new", "Vary: Cookie"});
  get("/varies");
  EXPECT_EQ(get("/varies").outcome(), "HIT");
  origin.serve_pages({"Cache-Control: public, s-maxage=60", "Set-Cookie: session=new"});

  // The page is fetched again as a stranger would fetch it, so the app starts another session.
  advance(2min);
  const Message of_member = get("/", {"Cookie: session=mine"});
  EXPECT_FALSE(origin.last_request().has("Cookie"));
  EXPECT_FALSE(of_member.has("Set-Cookie"));
}

}  // namespace herdless::test
