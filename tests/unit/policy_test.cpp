#include <gtest/gtest.h>

#include "policy/lifetime/freshness.hpp"
#include "policy/request/forwarding.hpp"
#include "policy/routing/gateway.hpp"
#include "policy/sharing/shared_fetch.hpp"
#include "policy/sharing/sharing.hpp"
#include "support/samples.hpp"

namespace herdless::test {
namespace {

policy::Verdict verdict_on(const std::string& route, int status, const Lines& answer,
                           const Lines& request = {}) {
  const policy::Routes routes = routes_of(route);
  return policy::judge(Sample(routes, "/page", request).request, answer_of(status, answer), new_year);
}

// The lifetime in seconds, or the reason for refusing.
std::string judged(const std::string& route, int status, const Lines& answer, const Lines& request = {}) {
  const policy::Verdict verdict = verdict_on(route, status, answer, request);
  return verdict.refusal ? std::string(name_of(verdict.refusal.reason)) : concat(verdict.lifetime.fresh / 1s);
}

}  // namespace

TEST(Sharing, OverrideReplacesTheLifetimeButRefusalsStand) {
  EXPECT_EQ(judged("ttl: 30", 200, {}), "30");
  EXPECT_EQ(judged("ttl: 30", 200, {"Cache-Control: max-age=5"}), "30");
  EXPECT_EQ(judged("ttl: 30", 200, {"Cache-Control: private"}), "private");
  EXPECT_EQ(judged("ttl: 30", 200, {"Cache-Control: no-store"}), "no-store");
  EXPECT_EQ(judged("ttl: 30", 200, {"Cache-Control: no-cache"}), "no-cache");
  EXPECT_EQ(judged("ttl: 30, stale_while_revalidate: 9", 200, {"Cache-Control: max-age=0"}), "zero-lifetime");
  EXPECT_EQ(judged("ttl: 30", 200, {"Expires: 0"}), "zero-lifetime");
  EXPECT_EQ(judged("ttl: 30", 200, {"Cache-Control: public", "Set-Cookie: a=b"}), "set-cookie");
  EXPECT_EQ(judged("ttl: 30", 200, {"Vary: Accept, *"}), "vary");
  EXPECT_EQ(judged("ttl: 30", 200, {"Cache-Control: private", "CDN-Cache-Control: stale-if-error=9"}),
            "private");
  EXPECT_EQ(judged("ttl: 30", 200, {"Cache-Control: max-age=0", "CDN-Cache-Control: other"}),
            "zero-lifetime");
  EXPECT_EQ(judged("ttl: 30", 200, {"Cache-Control: no-store, must-understand"}), "no-store");
}

TEST(Sharing, FallbackYieldsToTheOriginAndForceDoesNot) {
  EXPECT_EQ(judged("ttl: 30, ttl_mode: fallback", 200, {"Cache-Control: max-age=5, s-maxage=7"}), "7");
  EXPECT_EQ(judged("ttl: 30, ttl_mode: fallback", 200, {}), "30");
  EXPECT_EQ(judged("ttl: 30, ttl_mode: force", 200, {"Cache-Control: private, no-cache, max-age=0"}), "30");
  EXPECT_EQ(judged("ttl: 30, ttl_mode: force", 200, {"Cache-Control: private"}, {"Cookie: id=1"}), "private");
  EXPECT_EQ(judged("ttl: 30, ttl_mode: force", 200, {"Content-Type: text/event-stream"}), "stream");
}

TEST(Sharing, ARoutesTtlCoversOnlyCertainStatuses) {
  for (const int status : {200, 203, 204, 301, 308}) EXPECT_EQ(judged("ttl: 30", status, {}), "30");
  for (const int status : {404, 410}) EXPECT_EQ(judged("ttl: 30", status, {}), "10");
  for (const int status : {201, 206, 302, 304, 401, 403, 500})
    EXPECT_EQ(judged("ttl: 30", status, {}), "status");
  EXPECT_EQ(judged("ttl: 30", 302, {"Cache-Control: max-age=5"}), "5");
}

TEST(Sharing, MustUnderstandLiftsNoStoreOnlyForStatusesThatWeUnderstand) {
  const Lines answer = {"Cache-Control: max-age=60, no-store, must-understand"};
  for (const int status : {200, 204, 301, 302, 404, 410})
    EXPECT_EQ(judged("", status, answer), "60") << status;
  for (const int status : {207, 226, 299, 305, 444, 499, 511, 599})
    EXPECT_EQ(judged("", status, answer), "status") << status;
}

TEST(Sharing, WithNoTtlOnlyTheOriginsHeadersCount) {
  const std::string modified = "Last-Modified: Wed, 31 Dec 2025 23:00:00 GMT";
  EXPECT_EQ(judged("", 200, {modified}), "no-lifetime");
  EXPECT_EQ(judged("heuristic: true", 200, {modified}), "360");
  EXPECT_EQ(judged("", 200, {"Expires: Thu, 01 Jan 2026 00:01:00 GMT", "Age: 15"}), "45");
  EXPECT_EQ(judged("", 200, {"Cache-Control: no-store", "CDN-Cache-Control: max-age=9"}), "9");
  EXPECT_EQ(judged("", 200, {"Cache-Control: no-cache", "ETag: \"a\""}), "0");
}

TEST(Sharing, CredentialsNeedTheOriginToSayPublic) {
  for (const char* credential :
       {"Cookie: id=1", "Cookie: bare", "Cookie: _gallery_session=1", "Authorization: x", "x_api_key: 1"}) {
    EXPECT_TRUE(verdict_on("ttl: 30", 200, {"Cache-Control: max-age=5"}, {credential}).refusal) << credential;
    EXPECT_EQ(judged("", 200, {"Cache-Control: s-maxage=5"}, {credential}), "5");
  }
  EXPECT_EQ(judged("ttl: 30", 200, {"Cache-Control: public", "Vary: Cookie"}, {"Cookie: id=1"}), "cookie");
  EXPECT_EQ(judged("ttl: 30", 200, {}, {"Cookie: _ga=1; _fbp=2"}), "30");
  EXPECT_EQ(judged("ttl: 30, cookies: {session: [sid]}", 200, {}, {"Cookie: theme=1"}), "30");
}

TEST(Sharing, ARedirectToItsOwnKeyIsRefused) {
  for (const char* location : {"/page", "page?utm_source=x", "http://SITE.test:80/page#top"}) {
    EXPECT_EQ(judged("ttl: 30", 301, {concat("Location: ", location)}), "self-redirect");
  }
  EXPECT_EQ(judged("ttl: 30", 301, {"Location: https://site.test/page"}), "30");
}

TEST(StaleWindows, TheConfigurationThenTheOriginThenItsBanThenTheDefault) {
  const auto on_error = [](const std::string& route, const std::string& control) {
    return verdict_on(route, 200, {"Cache-Control: max-age=9, " + control}).lifetime.stale_if_error;
  };
  EXPECT_EQ(on_error("stale_if_error: 1", "stale-if-error=2, must-revalidate"), 1s);
  EXPECT_EQ(on_error("", "stale-if-error=2, must-revalidate"), 2s);
  for (const char* ban : {"must-revalidate", "proxy-revalidate", "s-maxage=9"})
    EXPECT_EQ(on_error("", ban), 0s);
  EXPECT_EQ(on_error("", "public"), 5min);
  EXPECT_EQ(on_error("stale_if_error: 1", "no-cache"), 0s);
}

TEST(Jitter, ShortensByAUniformShareAndNeverLengthens) {
  Random random(1);
  std::array<int, 10> tenths{};
  for (int i = 0; i < 10'000; ++i) {
    const Duration life =
        policy::start_freshness({100s}, config::defaults().routes.back(), Time(), 0s, random)
            .time_left(Time());
    ASSERT_TRUE(life >= 90s && life < 100s);
    ++tenths.at(static_cast<size_t>(life / 1s - 90));
  }
  for (const int count : tenths) EXPECT_NEAR(count, 1000, 120);
}

TEST(Backoff, GrowsFromHalfASecondToTen) {
  Random random(1);
  for (int i = 0; i < 100; ++i) {
    EXPECT_NEAR(to_seconds(policy::backoff_after(1, random)), 0.5625, 0.0625);
    EXPECT_NEAR(to_seconds(policy::backoff_after(2, random)), 1.125, 0.125);
    EXPECT_NEAR(to_seconds(policy::backoff_after(1000, random)), 9, 1);
  }
}

TEST(Routes, TheFirstMatchOnTheDecodedPathAndTheHostWins) {
  const auto routes =
      routes_of("", "routes: [{path: /admin/*}, {host: '*.shop.test', name: shop}, {path: '*.css'}]");
  const auto name = [&](const char* host, const char* path) { return routes.find("http", host, path).name; };
  EXPECT_EQ(name("a", "/%61dmin/x.css"), "/admin/*");
  EXPECT_EQ(name("EU.shop.test.:8080", "/x.css"), "shop");
  EXPECT_EQ(name("a", "/x.css"), "*.css");
  EXPECT_EQ(name("a", "/x"), "default");
}

TEST(Keys, OnlyIgnoredParametersAreDropped) {
  const auto routes = routes_of("");
  const auto key = [&](const char* target) { return Sample(routes, target).request.key; };
  EXPECT_EQ(key("/p?b=1&utm_source=x&a=2&gclid"), "http://site.test/p?b=1&a=2");
  EXPECT_EQ(key("/p?fbclid=1"), "http://site.test/p");
  EXPECT_EQ(key("/p?a&"), "http://site.test/p?a&");
}

TEST(Forwarding, OnlyATrustedPeerIsBelieved) {
  const Lines claims{"X-Forwarded-Proto: https, http", "X-Forwarded-For: 192.0.2.1", "X_Forwarded_Host: a",
                     "X-Real-IP: 1"};
  auto untrusted = fields_of(claims);
  EXPECT_EQ(policy::apply_forwarding(untrusted, {"::1", false, false}).scheme, "http");
  EXPECT_EQ(untrusted.wire(), "X-Forwarded-For: ::1\r\nX-Forwarded-Proto: http\r\n");
  auto trusted = fields_of(claims);
  EXPECT_EQ(policy::apply_forwarding(trusted, {"::1", false, true}).scheme, "https");
  EXPECT_EQ(trusted.wire(),
            "X-Real-IP: 1\r\nX-Forwarded-For: 192.0.2.1, ::1\r\nX-Forwarded-Proto: https\r\n");
}

TEST(Variants, AnAbsentFieldDiffersFromAnEmptyOneAndSpacingDoesNot) {
  const auto routes = routes_of("");
  const auto values = [&](const Lines& lines) {
    return policy::variant_values(Sample(routes, "/", lines).request, "a,b");
  };
  EXPECT_NE(values({}), values({"A: "}));
  EXPECT_NE(values({"A: 1"}), values({"B: 1"}));
  EXPECT_EQ(values({"A: 1,2"}), values({"a: 1", "A: 2"}));
}

TEST(Routes, TheIndexFindsWhatTryingEachInTurnWould) {
  Random random(1);
  const auto one_of = [&](const Lines& texts) { return texts[random.bits() % texts.size()]; };
  for (int round = 0; round < 200; ++round) {
    policy::Routes routes;
    for (int i = 0; i < 12; ++i) {
      policy::Route route;
      route.match = {{}, {}};
      for (int item = 0; item <= i % 2; ++item) {
        route.match.hosts.push_back(
            one_of({"*", "a.test", "*.test", "a.*", "*a.test", "b.a.test", "*.a.*", "other"}));
        route.match.paths.push_back(
            one_of({"*", "/", "/a", "/a/*", "/a*", "*.css", "/a/*/b", "/a/b", "/b/*.css"}));
      }
      routes.add(route);
    }
    routes.add({});
    const std::string host = one_of({"a.test", "b.a.test", "ba.test", "a.b", "t"});
    const std::string path = one_of({"/", "/a", "/ab", "/a/b", "/a/c/b", "/b/c.css", "/c"});
    const auto first = std::find_if(routes.begin(), routes.end(), [&](const policy::Route& route) {
      return policy::matches_any(route.match.hosts, host) && policy::matches_any(route.match.paths, path);
    });
    ASSERT_EQ(routes.find("http", host, path).index, first->index) << host << path;
  }
}

TEST(Routes, AnOddPathIsCachedOnlyIfEveryReadingOfItPicksTheSameRoute) {
  const auto routes =
      routes_of("", "routes: [{path: /account*, cache: false}, {path: '*.css', ttl: 1h}, {path: /wiki/*}]");
  for (const char* path : {"/wiki/What%3F", "/wiki/Steins;Gate", "/wiki/AC%2FDC", "/wiki/C%23", "/wiki/a//b",
                           "/wiki/100%", "/wiki/a/../b", "/img/https://a.test/b.png", "/wiki/a%5Cb"}) {
    EXPECT_FALSE(Sample(routes, path).request.bypass) << path;
  }
  for (const char* path : {"/wiki/../account", "/wiki/..%2Faccount", "/wiki/%252e%252e/account", "//account",
                           "/wiki/..;/account", "/wiki/..\\account", "/me;a.css", "/me%3F.css", "/me%00.css",
                           "/me%23.css", "/me%0A.css", "/wiki%2Fa", "/;a/account", "/%09account"}) {
    EXPECT_EQ(Sample(routes, path).request.bypass.reason, policy::Reason::ambiguous_path) << path;
  }
}

TEST(Gateways, AHeaderThatRepeatsTheRequestChangesNothing) {
  const auto routes = routes_of("");
  for (const char* line :
       {"X-Original-URL: /a?b=1", "X-Original-URL: /a", "X-Original-URL: http://site.test/a?b=1",
        "X-Rewrite-URL: /a", "X-HTTP-Method-Override: GET", "X-Forwarded-Port: 80",
        "X-Forwarded-Host: site.test:80", "X-Original-Host: site.test", "X-Scheme: http",
        "X-Forwarded-Ssl: off", "X-Forwarded-Uri: /a?b=1", R"(CF-Visitor: {"scheme":"http"})",
        R"(Forwarded: for=a;host="site.test";proto=http)"}) {
    const Sample sample(routes, "/a?b=1", {line});
    EXPECT_FALSE(sample.request.bypass) << line;
    EXPECT_EQ(sample.request.partition, "") << line;
    std::string as_first_released;
    policy::append_forwarded_location(as_first_released, sample.head.fields, nullptr);
    EXPECT_EQ(policy::without_repeated_location(as_first_released + "\rde,", sample.request.key), "\rde,");
  }
}

TEST(Gateways, AHeaderThatSaysSomethingElseBypassesOrSelectsACopy) {
  const auto routes = routes_of("");
  for (const char* line :
       {"X-Original-URL: /a?b=2", "X_Original_URL: /b", "X-Original-URL: http://b.test/a?b=1",
        "X-HTTP-Method-Override: HEAD", "X-Script-Name: /app"}) {
    EXPECT_TRUE(Sample(routes, "/a?b=1", {line}).request.bypass) << line;
  }
  for (const char* line :
       {"X-Forwarded-Port: 443", "X-Forwarded-Host: site.test:81", "X-Forwarded-Host: SITE.test",
        "X-Forwarded-Ssl: on", "X-Forwarded-Prefix: /app", "Forwarded: host=b.test"}) {
    const Sample sample(routes, "/a?b=1", {line});
    EXPECT_NE(sample.request.partition, "") << line;
    EXPECT_EQ(policy::without_repeated_location(sample.request.partition, sample.request.key),
              sample.request.partition);
  }
}

}  // namespace herdless::test
