#include "support/proxy_test.hpp"

namespace herdless::test {

class Advising : public ProxyTest {
 protected:
  std::string suggested_yaml() const {
    const admin::Json stats = admin::Json::parse(admin_get("/stats").body);
    for (const admin::Json& route : stats["routes"]) {
      if (!route["reasons"].empty()) return route["reasons"][0]["yaml"].get<std::string>() + '\n';
    }
    return "";
  }
};

TEST_F(Advising, AForcedRouteKeepsItsOriginAndLeavesOtherHostsAlone) {
  TestOrigin shop;
  shop.serve_pages({"Cache-Control: private"});
  origin.serve_pages({"Cache-Control: private"});
  const std::string shop_route = "  - {host: shop.test, origin: '" + shop.url() + "'}\n";
  const std::string path = '/' + std::string(300, 'a');
  start("", "routes:\n" + shop_route);
  get(path, {"Host: shop.test"});
  ASSERT_EQ(reload("", suggested_yaml() + shop_route).status(), 200);
  advance(1min);
  for (const char* outcome : {"MISS", "HIT"}) EXPECT_EQ(get(path, {"Host: shop.test"}).outcome(), outcome);
  EXPECT_EQ(origin.renders(), 0U);
  for (int i = 0; i < 2; ++i) EXPECT_NE(get(path, {"Host: bank.test"}).outcome(), "HIT");
}

TEST_F(Advising, ACookieIsNamedAndOneLineMendsEveryPageThatSetsIt) {
  origin.serve_pages({"Set-Cookie: visits=1"});
  start();
  get("/");
  ASSERT_EQ(suggested_yaml(), "defaults:\n  cookies: {ignore_also: [visits]}\n");
  ASSERT_EQ(reload("ttl: 60s, cookies: {ignore_also: [visits]}").status(), 200);
  for (const char* path : {"/a", "/b"}) {
    get(path);
    EXPECT_EQ(get(path, {"Cookie: visits=1; _ga=1"}).outcome(), "HIT");
  }
}

TEST_F(Advising, ALifetimeLeavesTheAppsOwnAloneAndAQueryIsNeverForced) {
  start("", "routes: [{path: /*}]");
  get("/");
  EXPECT_THAT(suggested_yaml(), HasSubstr("ttl_mode: fallback"));
  origin.serve_pages({"Cache-Control: private"});
  start();
  get("/index.php?page=article");
  EXPECT_EQ(suggested_yaml(), "\n");
}

TEST_F(Advising, ALargerMaxObjectComesWithTheMemoryForIt) {
  origin.handle([](Render& render) { render.reply(200, {}, std::string(600'000, 'x')); });
  start("ttl: 60s", "cache: {max_memory: 1MiB, max_object: 512KiB}");
  get();
  ASSERT_EQ(reload("ttl: 60s", suggested_yaml()).status(), 200);
  get();
  EXPECT_EQ(get().outcome(), "HIT");
}

TEST_F(Advising, TurningARouteOnGivesItALifetime) {
  start("", "routes: [{path: /*, cache: false}]");
  get();
  ASSERT_EQ(reload("", suggested_yaml()).status(), 200);
  get();
  EXPECT_EQ(get().outcome(), "HIT");
}

TEST_F(Advising, PagesThatNginxLeavesUncompressedAreNamedWithTheFix) {
  origin.handle([](Render& render) {
    render.reply(200, {"Server: nginx/1.22.1", "Content-Type: text/html"}, std::string(60'000, 'x'));
  });
  start();
  get("/", {"Accept-Encoding: gzip"});
  get("/", {"Cookie: id=a"});
  EXPECT_THAT(admin_get("/stats").body, Not(HasSubstr("gzip_proxied")));
  get("/", {"Cookie: id=a", "Accept-Encoding: gzip"});
  EXPECT_THAT(admin_get("/stats").body, AllOf(HasSubstr("Via"), HasSubstr("gzip_proxied any")));
}

}  // namespace herdless::test
