#include "admin/json.hpp"
#include "support/proxy_test.hpp"

namespace herdless::test {

using Reporting = ProxyTest;

TEST_F(Reporting, OneOutcomeFeedsTheHeadersTheCountersAndTheLog) {
  start("", "routes: [{path: /a*, ttl: 60s}]\nlog: {access: " + dir.path("log") + "}\nworkers: 1");
  EXPECT_EQ(get("/a").header("Cache-Status"), "herdless; fwd=uri-miss; stored");
  EXPECT_EQ(get("/a").header("Cache-Status"), "herdless; hit; ttl=60");
  get("/a?\"\xff", {"Cookie: session=secret"});

  const std::string stats_text = admin_get("/stats").body;
  const admin::Json stats = admin::Json::parse(stats_text);
  EXPECT_EQ(stats["requests"], 3);
  EXPECT_EQ(stats["origin_requests"], 2);
  EXPECT_EQ(stats["outcomes"]["hit"], 1);
  EXPECT_EQ(stats["routes"][0]["reasons"][0]["culprit"], "session");
  EXPECT_THAT(
      admin_get("/metrics").body,
      AllOf(HasSubstr("herdless_requests_total{route=\"/a*\",outcome=\"bypass\"} 1\n"),
            HasSubstr("herdless_uncached_total{route=\"/a*\",reason=\"cookie\"} 1\n"),
            HasSubstr("herdless_wait_seconds_count{route=\"/a*\"} 3\n"), HasSubstr("herdless_entries 1\n")));

  service.reset();
  const std::string lines = dir.read("log");
  const admin::Json last = admin::Json::parse(lines.substr(lines.rfind('{')));
  EXPECT_EQ(last["target"], "/a?\"\u00ff");
  EXPECT_EQ(last["outcome"], "bypass");
  EXPECT_EQ(last["reason"], "cookie");
  EXPECT_EQ(last["culprit"], "session");
  EXPECT_THAT(lines + stats_text, Not(HasSubstr("secret")));
}

TEST_F(Reporting, TheCombinedFormatKeepsClientsTextInsideItsQuotes) {
  uses_http2 = false;
  start("ttl: 60s", "log: {format: combined, access: " + dir.path("log") + "}");
  get("/", {"User-Agent: a\" \"b"});
  service.reset();
  EXPECT_THAT(dir.read("log"), HasSubstr(R"(] "GET / HTTP/1.1" 200 8 "-" "a\" \"b" miss -)"));
}

TEST_F(Reporting, ClientsCannotGrowTheTableOfCulprits) {
  start();
  for (int i = 0; i < 200; ++i) get("/", {concat("Cookie: c", i, "=1")});
  EXPECT_LE(admin::Json::parse(admin_get("/stats").body)["routes"][0]["reasons"].size(), 65U);
  EXPECT_THAT(admin_get("/metrics").body, HasSubstr("reason=\"cookie\"} 200\n"));
}

TEST_F(Reporting, ATokenGuardsAllButTheHealthCheck) {
  start("", "admin: {listen: '127.0.0.1:0', token: sesame}");
  EXPECT_EQ(admin_get("/healthz").status(), 200);
  for (const char* given : {"", "sesam", "sesamesesame"}) {
    EXPECT_EQ(admin_get("/stats", {concat("Authorization: Bearer ", given)}).status(), 401);
  }
  EXPECT_EQ(admin_get("/stats", {"Authorization: Bearer sesame"}).status(), 200);
}

}  // namespace herdless::test
