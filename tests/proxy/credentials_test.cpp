#include "support/proxy_test.hpp"

namespace herdless::test {

class Credentials : public ProxyTest {};

TEST_F(Credentials, NoListTakesAHeaderOffTheCredentials) {
  start("ttl: 60s, headers: {credentials: [Shop-User], ignore: [Authorization]}",
        "routes: [{path: /a, headers: {credentials: [Shop-Role]}}, {path: /b, headers: {credentials: []}}]");
  for (const char* target : {"/", "/a", "/b"}) {
    for (const char* line : {"Authorization: Bearer a", "X-Api-Key: a", "Shop-User: a"})
      EXPECT_THAT(get(target, {line}).header("Cache-Status"), HasSubstr("detail=credentials"))
          << target << line;
    EXPECT_EQ(get(target).outcome(), "MISS");
  }
}

TEST_F(Credentials, AHeaderOfTheBypassListIsPassedOnEvenForAPublicPage) {
  origin.serve_pages({"Cache-Control: public, max-age=60"});
  start("headers: {bypass: [Authorization, 'Cart-*', 'Accept: *vnd.Hash*']}",
        "routes: [{path: /static/*, headers: {bypass: []}}]");
  get("/");
  get("/static/a");
  for (const char* line :
       {"authorization: Bearer a", "Cart_Token: a", "Accept: text/html, application/VND.hash"}) {
    EXPECT_THAT(get("/", {line}).header("Cache-Status"), HasSubstr("fwd=bypass; detail=header")) << line;
    EXPECT_EQ(get("/static/a", {line}).outcome(), "HIT") << line;
  }
  EXPECT_EQ(get("/", {"Accept: text/html"}).body, "render 1");
}

TEST_F(Credentials, APageBehindAWebServersPasswordGoesOnlyToThoseWhoHaveThatPassword) {
  for (const std::string scheme : {"Basic", "digest", "Negotiate", "NTLM"}) {
    const std::string password = concat("Authorization: ", scheme, " right");
    origin.handle([scheme](Render& render) {
      if (render.request.header("Authorization") != scheme + " right") return render.reply(401, {}, "");
      render.page({"Cache-Control: public, s-maxage=7200"});
    });
    start("beta: 1000, stale_while_revalidate: 1h");
    const size_t before = origin.renders();
    get("/", {password});
    EXPECT_EQ(get("/").status(), 401);
    EXPECT_EQ(get("/", {concat("Authorization: ", scheme, " wrong")}).status(), 401);
    EXPECT_EQ(get("/", {"Cookie: id=1"}).status(), 401);
    // A background refresh would lack the password, so there is none.
    advance(7199s);
    EXPECT_EQ(get("/", {password}).outcome(), "HIT");
    advance(2s);
    EXPECT_EQ(get("/", {password}).body, concat("render ", before + 5));
    EXPECT_EQ(get("/").status(), 401);
  }
}

TEST_F(Credentials, TheWordCredentialsPassesOnEveryHeaderOfThatList) {
  origin.serve_pages({"Cache-Control: public, max-age=60"});
  start("headers: {bypass: [credentials], credentials: [Shop-User]}");
  get("/");
  for (const char* line : {"Authorization: Bearer a", "X-Api-Key: a", "Shop-User: a"})
    EXPECT_EQ(get("/", {line}).outcome(), "BYPASS") << line;
  EXPECT_EQ(get("/", {"Cookie: id=1"}).outcome(), "HIT");
}

}  // namespace herdless::test
