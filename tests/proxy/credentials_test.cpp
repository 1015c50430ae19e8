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

}  // namespace herdless::test
