// An app that sends no cache headers does not say what its pages depend on.
#include <brotli/encode.h>

#include <random>

#include "cache/compress/deflater.hpp"
#include "support/proxy_test.hpp"

namespace herdless::test {
namespace {

const std::string behind_a_proxy = "trusted_proxies: [127.0.0.1]";
const std::string for_html = "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";
const std::vector<std::string> ttl_settings{"ttl: 30s", "ttl: 30s, ttl_mode: fallback",
                                            "ttl: 30s, ttl_mode: force",
                                            "ttl: 1h, max_ttl: 30s, heuristic: true"};

std::string from(const std::string& address) {
  return "X-Forwarded-For: " + address;
}

std::string address_seen(const Render& render) {
  return std::string(http::before(render.request.header("X-Forwarded-For"), ','));
}

}  // namespace

class Undeclared : public ProxyTest {
 protected:
  void echo(const std::string& header, const Lines& lines = {}) {
    origin.handle([header, lines](Render& render) {
      render.reply(200, lines, "for " + render.request.header(header));
    });
  }
  void serve_toolbar_inside() {
    origin.handle([](Render& render) {
      const bool is_inside = address_seen(render).starts_with("10.") || address_seen(render) == "127.0.0.1";
      if (render.request.target() == "/status") return render.reply(is_inside ? 200 : 403, {}, "status");
      render.reply(200, {}, is_inside ? "with a toolbar" : "plain");
    });
  }
  // The address comes only after the body's gate.
  void serve_address_in_footer() {
    origin.handle([this](Render& render) {
      render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk("top "));
      origin.body_gate.pass();
      render.wire.send(chunk(address_seen(render)) + chunk(""));
    });
  }
};

TEST_F(Undeclared, EachValueOfAnUnknownHeaderGetsItsOwnPage) {
  for (const char* route : {"ttl: 30s", "ttl: 30s, ttl_mode: force"}) {
    for (const std::string header :
         {"X-Shop-Access-Key", "X-User-Token", "X-Redmine-API-Key", "woocommerce-session", "Tenant",
          "X_Request_Id", "X-Forwarded-Groups", "X-Datadog-Auth"}) {
      SCOPED_TRACE(concat(route, ' ', header));
      echo(header);
      start(route, behind_a_proxy);
      for (const char* outcome : {"MISS", "HIT"}) {
        for (const std::string value : {"a", "b", ""}) {
          const Message answer =
              get("/api/orders", value.empty() ? Lines() : Lines{concat(header, ": ", value)});
          EXPECT_EQ(answer.body, "for " + value);
          EXPECT_EQ(answer.outcome(), outcome);
        }
      }
    }
  }
}

TEST_F(Undeclared, WaitersWithAnotherKeyDoNotGetTheLeadersPage) {
  echo("X-Key");
  start();
  origin.gate.close();
  std::vector<Wire> first = park(1, "/", {"X-Key: a"});
  std::vector<Wire> second = park(3, "/", {"X-Key: b"});
  std::vector<Wire> strangers = park(3);
  origin.gate.open();
  EXPECT_THAT(bodies(responses(first)), ElementsAre(Pair("for a", 1)));
  EXPECT_THAT(bodies(responses(second)), ElementsAre(Pair("for b", 3)));
  EXPECT_THAT(bodies(responses(strangers)), ElementsAre(Pair("for ", 3)));
  EXPECT_EQ(origin.renders(), 3U);
}

TEST_F(Undeclared, WhatAnAnswerDeclaresDecidesWhichHeadersKeepItApart) {
  struct Case {
    std::string route, cache_control;
    bool by_any, by_secret;
  };
  for (const Case& each : std::vector<Case>{{"ttl: 30s", "public", true, true},
                                            {"ttl: 30s, ttl_mode: force", "private, max-age=60", true, true},
                                            {"ttl: 30s", "max-age=60", false, true},
                                            {"", "max-age=60", false, true},
                                            {"", "no-store, must-understand, max-age=60", false, true},
                                            {"", "public, max-age=60", false, false},
                                            {"", "s-maxage=60", false, false},
                                            {"headers: {key: [Cookie]}", "s-maxage=60", false, true},
                                            {"ttl: 30s, headers: {ignore: [X-Team]}", "", false, true},
                                            {"ttl: 30s, headers: {forward: [Accept]}", "", false, false}}) {
    SCOPED_TRACE(each.route + ' ' + each.cache_control);
    origin.serve_pages({"Cache-Control: " + each.cache_control});
    start(each.route);
    get("/");
    EXPECT_EQ(get("/", {"X-Team: a"}).outcome(), each.by_any ? "MISS" : "HIT");
    EXPECT_EQ(get("/", {"X-Team-Token: a"}).outcome(), each.by_secret ? "MISS" : "HIT");
  }
}

TEST_F(Undeclared, AHundredVisitorsThroughACdnAreOneRender) {
  origin.serve_pages({"Content-Type: text/html; charset=utf-8"});
  start("ttl: 30s", behind_a_proxy);
  const std::vector<Lines> clients{
      {for_html, "sec-ch-ua-platform: \"Linux\"", "Sec-CH-Viewport-Width: 900", "Sec-Fetch-Mode: navigate",
       "Priority: u=0, i", "Sec-Purpose: prefetch"},
      {for_html, "DNT: 1", "Sec-GPC: 1", "Upgrade-Insecure-Requests: 1", "Alt-Used: site.test"},
      {"Accept: text/html", "Referer: https://search.test/", "Accept-Language: de"},
      {"Accept: */*", "Postman-Token: 1"},
      {"From: bot@search.test"}};
  for (size_t i = 0; i < 100; ++i) {
    Lines lines = clients[i % clients.size()];
    lines.insert(i % 2 == 0 ? lines.begin() : lines.end(),
                 {i % 3 == 0 ? "X-Origin-Secret: fixed" : "x-origin-secret: fixed", "X-Zone: a"});
    for (const char* name :
         {"User-Agent", "CF-Ray", "CF-IPCountry", "X-Amz-Cf-Id", "CloudFront-Viewer-Address",
          "X-Amzn-Trace-Id", "X-Request-ID", "traceparent", "baggage", "sentry-trace", "X-B3-TraceId",
          "x-datadog-trace-id", "X-Azure-Ref", "Fastly-FF", "X-Cloud-Trace-Context", "X-Request-Start"})
      lines.push_back(concat(name, ": ", i));
    for (const char* name : {"X-Forwarded-For", "CF-Connecting-IP", "X-Real-IP"})
      lines.push_back(concat(name, ": 203.0.113.", i));
    EXPECT_EQ(get("/", lines).body, "render 1") << i;
  }
}

TEST_F(Undeclared, AHeaderThatCostsHitsIsNamedWithTheLineToAdd) {
  start();
  get("/", {"X-Origin-Secret: fixed", "X-Visit-Id: 1"});
  EXPECT_THAT(
      get("/", {"X-Origin-Secret: fixed", "X-Visit-Id: 2"}).header("Cache-Status"),
      HasSubstr(
          R"(stored; detail=unknown-header; header="x-visit-id"; suggested-config="headers: {ignore: [x-visit-id]}")"));
  EXPECT_THAT(log(), HasSubstr("add `headers: {ignore: [x-visit-id]}`"));
  EXPECT_THAT(admin_get("/stats").body, HasSubstr("headers: {ignore: [x-visit-id]}"));

  // To ignore this one would be to share personal pages.
  get("/orders", {"X-Shop-Key: a"});
  EXPECT_THAT(get("/orders", {"X-Shop-Key: b"}).header("Cache-Status"),
              testing::EndsWith(R"(header="x-shop-key")"));

  reload("ttl: 60s, headers: {ignore: [x-visit-id]}");
  get("/", {"X-Origin-Secret: fixed", "X-Visit-Id: 3"});
  EXPECT_EQ(get("/", {"X-Origin-Secret: fixed", "X-Visit-Id: 4"}).outcome(), "HIT");
}

TEST_F(Undeclared, AFloodOfHeaderValuesPushesOutNeitherThePlainCopyNorAUsedOne) {
  for (const char* limits : {"limits: {max_variants: 64}", "limits: {max_variants: 8}"}) {
    start("ttl: 60s", limits);
    get("/");
    for (int i = 0; i < 2; ++i) get("/", {"X-Origin-Secret: fixed"});
    for (int i = 0; i < 200; ++i) get("/", {concat("X-Nonsense: ", i)});
    EXPECT_EQ(get("/").outcome(), "HIT");
    EXPECT_EQ(get("/", {"X-Origin-Secret: fixed"}).outcome(), "HIT");
    EXPECT_LE(figure("entries"), 2 + 16);
  }
  start("ttl: 60s", "limits: {max_variants: 1}");
  get("/");
  get("/", {"X-Nonsense: 1"});
  EXPECT_EQ(get("/").outcome(), "HIT");
}

TEST_F(Undeclared, FetchesForUnknownHeadersDoNotStopOthersSharingOne) {
  start("ttl: 60s", "limits: {max_variants: 4}");
  get("/");
  advance(2min);
  origin.gate.close();
  std::vector<std::vector<Wire>> odd;
  odd.reserve(4);
  for (int i = 0; i < 4; ++i) odd.push_back(park(1, "/", {concat("X-Nonsense: ", i)}));
  std::vector<Wire> herd = park(10);
  origin.gate.open();
  EXPECT_THAT(outcomes(responses(herd)), ElementsAre(Pair("200 COLLAPSED", 9), Pair("200 MISS", 1)));
}

TEST_F(Undeclared, APageForAnInsideAddressStaysInsideThatNetwork) {
  serve_toolbar_inside();
  for (const char* route : {"ttl: 30s", "ttl: 30s, ttl_mode: force"}) {
    start(route, behind_a_proxy);
    for (int round = 0; round < 2; ++round) {
      EXPECT_EQ(get("/status", {from("10.1.2.3")}).status(), 200);
      EXPECT_EQ(get("/", {from("10.1.2.3")}).body, "with a toolbar");
      EXPECT_EQ(get("/", {from("10.9.9.9, 198.51.100.1")}).body, "with a toolbar");
      EXPECT_EQ(get("/").body, "with a toolbar");
      for (const char* address :
           {"203.0.113.5", "192.168.1.5", "2001:db8::5", "[2001:db8::6]:443", "fd12::1", "unknown"}) {
        EXPECT_EQ(get("/status", {from(address)}).status(), 403) << address;
        EXPECT_EQ(get("/", {from(address)}).body, "plain") << address;
      }
    }
    EXPECT_EQ(get("/", {from("10.200.0.1")}).outcome(), "HIT");
  }
}

TEST_F(Undeclared, WarmingAsksAsTheVisitorsForWhomItFetches) {
  serve_toolbar_inside();
  start("ttl: 30s", behind_a_proxy);
  admin_post("/refresh", R"({"url": "http://site.test/"})");
  const Message warmed = get("/", {from("203.0.113.5")});
  EXPECT_EQ(warmed.outcome(), "HIT");
  EXPECT_EQ(warmed.body, "plain");

  // The operator's own try does not make it a site for insiders alone.
  get("/both");
  admin_post("/refresh", R"({"url": "http://site.test/new"})");
  EXPECT_EQ(get("/new", {from("203.0.113.5")}).outcome(), "HIT");
  get("/both", {from("203.0.113.5")});
  admin_post("/refresh", R"({"url": "http://site.test/both"})");
  for (const auto& [address, text] : {std::pair{"127.0.0.1", "with a toolbar"}, {"203.0.113.6", "plain"}}) {
    const Message answer = get("/both", {from(address)});
    EXPECT_EQ(answer.outcome(), "HIT");
    EXPECT_EQ(answer.body, text);
  }
}

TEST_F(Undeclared, WarmingAndRefreshingReachVisitorsWhoAllBringACdnsSecret) {
  const auto visit = [&](const std::string& target, int visitor) {
    return get(target, {"X-Origin-Secret: fixed", from(concat("203.0.113.", visitor))});
  };
  start("ttl: 30s", behind_a_proxy);
  visit("/a", 1);
  visit("/b", 2);
  admin_post("/refresh", R"({"url": "http://site.test/a"})");
  admin_post("/refresh", R"({"url": "http://site.test/new"})");
  EXPECT_EQ(visit("/a", 3).body, "render 3");
  EXPECT_EQ(visit("/new", 3).body, "render 4");
  EXPECT_EQ(origin.renders(), 4U);
}

TEST_F(Undeclared, ARefreshLeavesNoOldCopyThatItCannotAskFor) {
  origin.handle(
      [](Render& render) { render.reply(200, {}, concat(address_seen(render), " sees ", render.number)); });
  start("ttl: 30s", behind_a_proxy);
  get("/", {from("203.0.113.5")});
  admin_post("/refresh", R"({"url": "http://site.test/"})");
  EXPECT_EQ(get("/", {from("203.0.113.5")}).body, "203.0.113.5 sees 3");
}

TEST_F(Undeclared, APageThatShowsItsVisitorsAddressGoesToThatAddressAlone) {
  const auto gzipped = [](std::string text) {
    std::string packed;
    cache::Deflater(cache::Deflater::Wrapper::gzip, 6).write(text, Z_FINISH, [&](std::string_view more) {
      return packed += more, true;
    });
    return packed;
  };
  const auto in_brotli = [](const std::string& text) {
    std::string packed(text.size() + 100, '\0');
    size_t size = packed.size();
    BrotliEncoderCompress(5, 22, BROTLI_MODE_TEXT, text.size(), reinterpret_cast<const uint8_t*>(text.data()),
                          &size, reinterpret_cast<uint8_t*>(packed.data()));
    return packed.substr(0, size);
  };
  origin.handle([=](Render& render) {
    const std::string target = render.request.target();
    const std::string text =
        std::string(200'000, '-') + (target.ends_with("none") ? "" : address_seen(render));
    if (target == "/head") return render.page({"X-Your-Address: " + address_seen(render)});
    if (target.starts_with("/gzip")) return render.reply(200, {"Content-Encoding: gzip"}, gzipped(text));
    if (target.starts_with("/br")) return render.reply(200, {"Content-Encoding: br"}, in_brotli(text));
    render.reply(200, {"Content-Type: application/json"}, text);
  });
  for (const char* route : {"ttl: 30s, compress: false", "ttl: 30s, compress: false, ttl_mode: force"}) {
    start(route, behind_a_proxy);
    for (const std::string target : {"/text", "/head", "/gzip", "/br", "/gzip-none", "/br-none"}) {
      const size_t before = origin.renders();
      for (const char* address : {"203.0.113.5", "203.0.113.6", "2001:db8::1", "2001:db8::2", "203.0.113.5"})
        get(target, {from(address), "Accept-Encoding: gzip, br"});
      EXPECT_EQ(origin.renders() - before, target.ends_with("none") ? 1U : 4U) << target;
    }
  }
}

TEST_F(Undeclared, AnAddressThatIsInAPageByChanceCostsOthersOneRender) {
  origin.handle([](Render& render) { render.reply(200, {}, "edited by 203.0.113.5 and by 203.0.113.77"); });
  start("ttl: 30s", behind_a_proxy);
  for (const char* address : {"203.0.113.5", "203.0.113.7", "203.0.113.8", "203.0.113.5"})
    get("/", {from(address)});
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Undeclared, WaitersGetTheirOwnWholePagesWhenTheAddressComesLate) {
  serve_address_in_footer();
  start("ttl: 30s", behind_a_proxy);
  origin.gate.close();
  std::vector<std::vector<Wire>> visitors;
  visitors.reserve(12);
  for (int i = 0; i < 12; ++i) visitors.push_back(park(1, "/", {from(concat("203.0.113.", i))}));
  origin.gate.open();
  for (int i = 0; i < 12; ++i)
    EXPECT_THAT(bodies(responses(visitors[i])), ElementsAre(Pair(concat("top 203.0.113.", i), 1)));
  EXPECT_EQ(origin.renders(), 12U);
}

TEST_F(Undeclared, AWaiterIsSentNothingOfASlowPageUntilItIsKnownWhoseThatIs) {
  serve_address_in_footer();
  start("ttl: 30s", behind_a_proxy);
  origin.body_gate.close();
  Wire leader = ask("/", {from("203.0.113.1")});
  Message of_leader = leader.read_head();
  std::vector<Wire> waiter = park(1, "/", {from("203.0.113.2")});
  origin.body_gate.open();
  leader.read_body(of_leader, false);
  EXPECT_EQ(of_leader.body, "top 203.0.113.1");
  EXPECT_THAT(bodies(responses(waiter)), ElementsAre(Pair("top 203.0.113.2", 1)));
}

TEST_F(Undeclared, AWaiterStreamsAPageThatHadNoAddressAndIsCutOffIfOneNowComes) {
  start("ttl: 30s", behind_a_proxy);
  get("/", {from("203.0.113.1")});
  advance(1min);
  serve_address_in_footer();
  origin.body_gate.close();
  Wire leader = ask("/", {from("203.0.113.1")});
  leader.read_head();
  Wire waiter = ask("/", {from("203.0.113.2")});
  Message of_waiter = waiter.read_head();
  origin.body_gate.open();
  waiter.read_body(of_waiter, false);
  EXPECT_FALSE(of_waiter.complete);
  EXPECT_THAT(of_waiter.body, Not(HasSubstr("203")));
}

TEST_F(Undeclared, AnAddressIsFoundAfterAnEscapeInAnyTypeAndFromAnyHeader) {
  origin.handle([](Render& render) {
    std::string address =
        render.request.has("Fly-Client-IP") ? render.request.header("Fly-Client-IP") : address_seen(render);
    for (size_t at = address.find(':'); at != std::string::npos; at = address.find(':'))
      address.replace(at, 1, "%3A");
    render.reply(200, {"Content-Type: application/yaml"}, "ip%20" + address);
  });
  start("ttl: 30s", behind_a_proxy);
  for (const std::string first :
       {"X-Forwarded-For: 203.0.113.", "X-Forwarded-For: 2001:db8::", "Fly-Client-IP: 198.51.100."}) {
    const std::string target = concat('/', origin.renders());
    for (const char* last : {"5", "6"})
      EXPECT_THAT(get(target, {first + last}).body, testing::EndsWith(last));
  }
}

TEST_F(Undeclared, AnInsideAddressInAnyHeaderCounts) {
  for (const std::string header : {"Fly-Client-IP", "X-Azure-ClientIP", "CF-Connecting-IP", "True-Client-IP",
                                   "CloudFront-Viewer-Address"}) {
    origin.handle([header](Render& render) {
      render.reply(200, {}, render.request.header(header).starts_with("10.") ? "inside" : "outside");
    });
    start("ttl: 30s", behind_a_proxy);
    EXPECT_EQ(get("/", {header + ": 10.0.0.7:4000"}).body, "inside");
    EXPECT_EQ(get("/", {header + ": 203.0.113.7:4000"}).body, "outside");
    EXPECT_EQ(get("/", {header + ": 203.0.113.8:4001"}).outcome(), "HIT");
  }
}

TEST_F(Undeclared, AnOriginThatIsRepeatedForCorsSelectsACopy) {
  origin.handle([](Render& render) {
    render.page({"Access-Control-Allow-Origin: " + render.request.header("Origin")});
  });
  start();
  for (const std::string site : {"https://a.test", "https://b.test", "https://a.test"})
    EXPECT_EQ(get("/", {"Origin: " + site}).header("Access-Control-Allow-Origin"), site);
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Undeclared, AHeaderThatEveryVisitorHasCostsNoVariants) {
  start("ttl: 60s, headers: {key: [CF-IPCountry]}");
  for (int i = 0; i < 120; ++i) {
    get("/", {"X-Origin-Secret: fixed", concat("CF-IPCountry: ", i % 40)});
    if (i > 1) get("/", {concat("X-Nonsense: ", i)});
  }
  EXPECT_EQ(origin.renders(), 40U + 118U);
}

TEST_F(Undeclared, ARefreshNeverMakesEveryonesCopyAsAnInsider) {
  origin.handle([](Render& render) {
    const Lines lines{render.request.target() == "/declared" ? "Cache-Control: max-age=300" : "A: b"};
    render.reply(200, lines, address_seen(render).starts_with("10.") ? "with a toolbar" : "plain");
  });
  start("ttl: 30s", behind_a_proxy);
  for (int i = 0; i < 50; ++i) get(concat("/some/", i), {from(i < 40 ? "10.1.1.1" : "203.0.113.1")});
  for (const std::string target : {"/declared", "/declared", "/new"}) {
    admin_post("/refresh", concat(R"({"url": "http://site.test)", target, "\"}"));
    const Message answer = get(target, {from("203.0.113.2")});
    EXPECT_EQ(answer.body + ' ' + answer.outcome(), "plain HIT");
  }
  const Message inside = get("/new", {from("10.1.1.2")});
  EXPECT_EQ(inside.body + ' ' + inside.outcome(), "with a toolbar HIT");
}

TEST_F(Undeclared, AnInsiderDoesNotTakeAWarmedPageFromEveryoneElse) {
  start("ttl: 30s", behind_a_proxy);
  admin_post("/refresh", R"({"url": "http://site.test/"})");
  advance(1min);
  EXPECT_EQ(get("/", {from("10.1.1.1")}).body, "render 2");
  EXPECT_EQ(get("/", {from("10.1.1.1")}).outcome(), "HIT");
  origin.handle([](Render& render) { render.reply(500, {}, ""); });
  EXPECT_EQ(get("/", {from("203.0.113.1")}).body, "render 1");
}

TEST_F(Undeclared, ARefreshLeavesNoOldCopyThatItsRenderDidNotReplace) {
  start("ttl: 5m", behind_a_proxy);
  const auto refresh = [&] { return admin_post("/refresh", R"({"url": "http://site.test/"})").body; };
  refresh();
  for (int i = 0; i < 40; ++i) get(concat("/some/", i), {from("10.1.1.1")});
  refresh();
  EXPECT_NE(get("/", {from("203.0.113.5")}).body, "render 1");

  origin.serve_pages({"Content-Type: text/html"});
  start("ttl: 5m");
  const std::string old_page = get("/", {"Accept: text/html;q=0"}).body;
  refresh();
  EXPECT_NE(get("/", {"Accept: text/html;q=0"}).body, old_page);
}

TEST_F(Undeclared, ValuesThatKeepComingInTurnAllEndUpWithCopies) {
  start();
  for (int i = 0; i < 40 * 40; ++i) get("/", {concat("X-Tenant: ", i % 40)});
  const size_t before = origin.renders();
  for (int i = 0; i < 40; ++i) get("/", {concat("X-Tenant: ", i)});
  EXPECT_EQ(origin.renders(), before);
}

TEST_F(Undeclared, AFailedRefreshKeepsACopyThatItCannotAskFor) {
  start("ttl: 24h");
  get("/", {"X-Origin-Secret: fixed"});
  advance(13h);
  origin.handle([](Render& render) { render.reply(500, {}, ""); });
  EXPECT_EQ(admin_post("/refresh", R"({"url": "http://site.test/"})").status(), 502);
  EXPECT_EQ(get("/", {"X-Origin-Secret: fixed"}).body, "render 1");
}

TEST_F(Undeclared, EachClientGetsTheTypeThatItPrefers) {
  origin.handle([](Render& render) {
    const bool is_html = render.request.header("Accept").starts_with("text/html");
    render.reply(200, {is_html ? "Content-Type: text/html" : "Content-Type: application/json"},
                 is_html ? "html" : "json");
  });
  const std::vector<std::pair<std::string, std::string>> clients{
      {for_html, "html"},
      {"Accept: application/json", "json"},
      {"Accept: application/json, text/plain, */*", "json"},
      {"Accept: */*, text/html;q=0", "json"}};
  start();
  for (size_t first = 0; first < clients.size(); ++first) {
    const size_t before = origin.renders();
    for (size_t i = first; i < first + 2 * clients.size(); ++i) {
      const auto& [accept, type] = clients[i % clients.size()];
      EXPECT_EQ(get(concat('/', first), {accept}).body, type) << accept;
    }
    EXPECT_EQ(get(concat('/', first), {"Accept: */*"}).body, "json");
    EXPECT_EQ(origin.renders() - before, 2U);
  }
  admin_post("/refresh", R"({"url": "http://site.test/0"})");
  for (const size_t back : {0, 1})
    EXPECT_THAT(origin.request(origin.renders() - back).header("Accept"),
                testing::AnyOf("text/html", "application/json"));
}

TEST_F(Undeclared, AnAppThatIgnoresAcceptIsStillShieldedFromEveryClient) {
  origin.serve_pages({"Content-Type: image/jpeg"});
  start();
  for (const char* accept :
       {"text/html,*/*;q=0.8", "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8",
        "image/avif,image/webp,image/png,image/svg+xml,image/*;q=0.8,*/*;q=0.5", "*/*"})
    EXPECT_EQ(get("/", {concat("Accept: ", accept)}).body, "render 1");
  for (int i = 0; i < 3; ++i) EXPECT_EQ(get("/", {"Accept: application/json"}).body, "render 2");
}

// Each seed draws an app whose pages depend on one thing and say nothing of it, and visitors who come in
// herds.
TEST_F(Undeclared, NoDrawnAppLeaksUnderAnyTtlSetting) {
  const std::vector<std::string> networks{"10.1.1.", "172.20.0.",  "192.168.7.", "100.64.3.",
                                          "fd00::",  "203.0.113.", "2001:db8::"};
  for (unsigned seed = 0; seed < 48; ++seed) {
    std::mt19937 random(seed);
    std::string name = random() % 2 == 0 ? "X-" : "";
    for (size_t left = 4 + random() % 12; left > 0; --left)
      name.push_back(static_cast<char>('a' + random() % 26));
    const std::string& inside = networks[random() % (networks.size() - 2)];
    const std::string& route = ttl_settings[seed % ttl_settings.size()];
    enum Dependence { on_header, on_cookie, on_network, on_address };
    const auto dependence = static_cast<Dependence>(seed / ttl_settings.size() % 4);
    SCOPED_TRACE(concat("seed ", seed, ": ", route, ", dependence ", static_cast<int>(dependence)));
    const auto page_for = [=](const std::string& header, const std::string& cookies,
                              const std::string& address) {
      if (dependence == on_header) return "header " + header;
      if (dependence == on_cookie) return "cookie " + cookies;
      return dependence == on_address ? "at " + address
                                      : concat("inside ", address.starts_with(inside) ? 1 : 0);
    };
    origin.handle([=](Render& render) {
      const Lines lines{"Last-Modified: Wed, 01 Jan 2020 00:00:00 GMT"};
      // As a careless app does, it confirms a copy whoever that was made for.
      if (render.request.has("If-Modified-Since")) return render.reply(304, lines, "");
      render.reply(
          200, lines,
          page_for(render.request.header(name), render.request.header("Cookie"), address_seen(render)));
    });
    start(route + (random() % 2 == 0 ? ", stale_while_revalidate: 1m, beta: 100" : ""), behind_a_proxy);
    for (int herd = 0; herd < 8; ++herd) {
      std::vector<std::pair<Wire, std::string>> visitors;
      for (size_t left = 1 + random() % 6; left > 0; --left) {
        const std::string value = random() % 2 == 0 ? "" : concat(random() % 3);
        const std::string cookie = random() % 3 == 0 ? concat(name, '=', random() % 3) : "";
        const std::string address =
            concat(random() % 3 == 0 ? inside : networks[random() % networks.size()], 1 + random() % 3);
        Lines lines{from(address)};
        if (!value.empty()) lines.push_back(concat(name, ": ", value));
        if (!cookie.empty()) lines.push_back("Cookie: " + cookie);
        // A forced route sends the app no cookies, so everyone gets a stranger's page.
        visitors.emplace_back(ask("/", lines),
                              page_for(value, route.ends_with("force") ? "" : cookie, address));
      }
      for (auto& [client, own] : visitors) EXPECT_EQ(client.response().body, own);
      advance(std::chrono::seconds(random() % 25));
    }
  }
}

TEST_F(Undeclared, AGuessedLifetimeKeepsSecretsNetworksAndAddressesApart) {
  origin.handle([](Render& render) {
    const std::string address = render.request.target() == "/address" ? address_seen(render) : "";
    render.reply(200, {"Last-Modified: Wed, 01 Jan 2020 00:00:00 GMT"}, address);
  });
  start("heuristic: true", behind_a_proxy);
  for (const char* target : {"/", "/address"}) get(target, {from("203.0.113.1")});
  EXPECT_EQ(get("/", {from("203.0.113.2")}).outcome(), "HIT");
  EXPECT_EQ(get("/", {from("203.0.113.2"), "X-Shop-Key: a"}).outcome(), "MISS");
  EXPECT_EQ(get("/", {from("10.0.0.2")}).outcome(), "MISS");
  EXPECT_EQ(get("/address", {from("203.0.113.2")}).body, "203.0.113.2");
}

}  // namespace herdless::test
