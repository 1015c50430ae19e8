#include "support/proxy_test.hpp"
#include "support/samples.hpp"

namespace herdless::test {

class Untouched : public ProxyTest {
 protected:
  void echo(const Lines& headers) {
    origin.handle([headers](Render& render) {
      render.reply(200, headers, render.request.target() + ' ' + render.request.header("Cookie"));
    });
  }
};

TEST_F(Untouched, AFamilyThatGaveAnUnshareableAnswerIsRememberedForHours) {
  echo({"Cache-Control: no-store"});
  start();
  get("/form/1?utm_source=mail");
  for (const Duration pause : {Duration(15s), Duration(15s), Duration(6h)}) {
    advance(pause);
    const std::string target = concat("/form/", origin.renders(), "?utm_source=mail");
    EXPECT_EQ(get(target, {"Cookie: _ga=1", "Accept-Encoding: gzip"}).body, target + " _ga=1");
    EXPECT_EQ(origin.last_request().header("Accept-Encoding"), "gzip");
  }
  EXPECT_EQ(origin.renders(), 4U);
}

TEST_F(Untouched, ASharedPageIsStoredThoughOthersOfItsFamilyKeepBeingPersonal) {
  origin.handle([](Render& render) {
    render.page(
        {render.request.target().ends_with("me") ? "Cache-Control: private" : "Cache-Control: public"});
  });
  start("ttl: 1h");
  for (const char* outcome : {"MISS", "MISS", "HIT"}) {
    get("/block?name=me", {"Cookie: _ga=1"});
    EXPECT_EQ(get("/block?name=news", {"Cookie: _ga=1"}).outcome(), outcome);
    advance(1min);
  }
}

TEST_F(Untouched, ALoginsCallbackGetsItsUnlistedCookieFromTheFirstTime) {
  echo({"Cache-Control: private"});
  start("ttl: 60s, cookies: {session: [SESS*]}");
  for (int i = 0; i < 3; ++i)
    EXPECT_EQ(get(concat("/callback?code=", i), {concat("Cookie: state=", i)}).body,
              concat("/callback?code=", i, " state=", i));
  EXPECT_EQ(origin.renders(), 3U);
}

TEST_F(Untouched, AHeadStaysAHeadUntilItsFamilyIsKnownToBeShared) {
  start();
  EXPECT_THAT(ask("/1", {}, "HEAD").read_head().header("Cache-Status"), HasSubstr("detail=untouched"));
  EXPECT_THAT(origin.last_request().start_line, testing::StartsWith("HEAD"));
  ask("/2", {}, "HEAD").read_head();
  EXPECT_THAT(origin.last_request().start_line, testing::StartsWith("GET"));
}

TEST_F(Untouched, OthersWhoAskMeanwhileShareOneCleanFetch) {
  echo({"Cache-Control: private"});
  start();
  get("/article/1");
  echo({});
  origin.gate.close();
  Wire first = ask("/article/2?gclid=1");
  await_held(1);
  auto herd = park(50, "/article/2?gclid=2");
  origin.gate.open();
  EXPECT_EQ(first.response().body, "/article/2?gclid=1 ");
  EXPECT_EQ(bodies(responses(herd)), (Tally{{"/article/2 ", 50}}));
  EXPECT_EQ(get("/article/3?gclid=3").body, "/article/3 ");
  EXPECT_EQ(origin.renders(), 4U);
}

TEST_F(Untouched, NeitherAnErrorNorAMembersPageTeachesAnythingOfTheFamily) {
  origin.handle([](Render& render) {
    if (render.request.target() == "/1") return render.reply(404, {"Cache-Control: no-store"}, "");
    render.reply(200, {render.request.has("Cookie") ? "Cache-Control: private" : "X: y"},
                 render.request.target());
  });
  start();
  get("/1");
  get("/2", {"Cookie: id=a"});
  EXPECT_EQ(get("/3?gclid=1").body, "/3");
}

TEST_F(Untouched, AnErrorThatGivesALifetimeIsStoredInAnUnsharedFamilyToo) {
  origin.handle([](Render& render) {
    if (render.request.target() == "/1") return render.reply(200, {"Cache-Control: no-store"}, "");
    render.reply(500, {"Cache-Control: max-age=60"}, "broken");
  });
  start();
  get("/1");
  get("/2");
  EXPECT_EQ(get("/2").outcome(), "HIT");
}

TEST_F(Untouched, NoRequestIsRepeatedWhenItsCleanFetchTurnsOutToBeItsAlone) {
  origin.handle([](Render& render) { render.reply(200, {"Set-Cookie: csrftoken=new"}, patterned(300'000)); });
  start("ttl: 60s, cookies: {session: [sessionid]}");
  EXPECT_EQ(get("/link", {"Cookie: csrftoken=old"}).header("Set-Cookie"), "csrftoken=new");
  const Message part = get("/download", {"Range: bytes=200000-200099"});
  EXPECT_EQ(part.status(), 206);
  EXPECT_EQ(part.body, patterned(300'000).substr(200'000, 100));
  EXPECT_EQ(origin.renders(), 2U);
}

TEST(Families, IdsAreBlankedAndOnlyTheNamesOfParametersCount) {
  const auto routes = routes_of("");
  for (const auto& [target, family] : std::map<std::string, std::string>{
           {"/", "/"},
           {"/orders/7/?token=a&page=2&page=3&utm_source=x", "/orders/*/?page&token"},
           {"/v1/oauth2/caf%C3%A9/550e8400-e29b-41d4-a716-446655440000", "/v1/oauth2/caf%C3%A9/*"},
           {"/static/app.3f2a9c.js?1699999999", "/static/*.js?*"},
           {"/video/clip.mp4", "/video/clip.mp4"},
           {"/reset/abcdefghijklmnopqrstuvwxyzabcdefgh", "/reset/*"}}) {
    EXPECT_EQ(policy::family_of(Sample(routes, target).request), family);
  }
}

}  // namespace herdless::test
