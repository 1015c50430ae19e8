#include "support/proxy_test.hpp"

namespace herdless::test {

class Freshness : public ProxyTest {
 protected:
  // Each full render takes this long on the cache's clock. A revalidation takes no time.
  void render_in(Duration time, const Lines& headers = {}) {
    origin.handle([this, time, headers](Render& render) {
      if (render.request.has("If-None-Match")) return render.reply(304, {"X-Checked: yes"}, "");
      advance(time);
      render.page(headers);
    });
  }

  void fail_with(int status, const Lines& headers = {}) {
    origin.handle(
        [status, headers](Render& render) { render.reply(status, headers, "the origin's own words"); });
  }
};

TEST_F(Freshness, ALifetimeCountsFromTheLastByteLessTheOriginsAge) {
  render_in(3s, {"Cache-Control: max-age=12", "Age: 10"});
  start("");
  get();
  advance(1900ms);
  const Message hit = get();
  EXPECT_EQ(hit.header("Cache-Status"), "herdless; hit; ttl=0");
  EXPECT_EQ(hit.header("Age"), "11");
  advance(100ms);
  EXPECT_EQ(get().header("Cache-Status"), "herdless; fwd=stale; stored");
}

TEST_F(Freshness, OnABusyPageXFetchLeavesNobodyWaitingOrStaleAcrossTenExpiries) {
  start("ttl: 60s, beta: 1");
  origin.gate.close();
  auto first = park(1);
  await_held(1);
  advance(3s);
  origin.gate.admit(1);
  first[0].response();
  Wire client = connect();
  for (int refresh = 0; refresh < 10; ++refresh) {
    // Twenty requests a second, until the refresh that one of them started has taken its 3 s.
    for (int ticks_left = -1; ticks_left != 0; --ticks_left) {
      advance(50ms);
      client.send(request_text("/"));
      const std::string outcome = client.response().outcome();
      ASSERT_THAT(outcome, testing::AnyOf("HIT", "EARLY"));
      if (outcome != "EARLY") continue;
      await_held(1);
      ticks_left = 61;
    }
    origin.gate.admit(1);
    await_figure("flights", 0);
  }
  EXPECT_EQ(origin.renders(), 11U);
}

TEST_F(Freshness, XFetchKeepsToItsWindowAndAQuick304DoesNotShrinkDelta) {
  render_in(1000s, {"ETag: \"a\""});
  start("ttl: 60s, beta: 1000, early_window: 1%");
  get();
  for (int i = 0; i < 2; ++i) {
    advance(59s);
    EXPECT_EQ(get().outcome(), "HIT");
    advance(900ms);
    EXPECT_EQ(get().outcome(), "EARLY");
    await_figure("flights", 0);
  }
}

TEST_F(Freshness, AStaleCopyIsServedAtOnceWhileOneFetchReplacesIt) {
  start("ttl: 60s, stale_while_revalidate: 30s");
  get();
  advance(61s);
  origin.gate.close();
  for (int i = 0; i < 20; ++i) ASSERT_EQ(get().outcome(), "STALE");
  origin.gate.open();
  await_figure("flights", 0);
  EXPECT_EQ(get().body, "render 2");
  advance(90s);
  EXPECT_EQ(get().outcome(), "MISS");
}

TEST_F(Freshness, AnExpiredEntryIsRevalidatedOnceForAHundredClients) {
  render_in(0s, {"ETag: \"a\"", "Last-Modified: Thu, 01 Jan 2026 00:00:00 GMT", "X-Checked: no"});
  start();
  get();
  advance(61s);
  origin.gate.close();
  auto herd = park(100);
  origin.gate.open();
  const auto answers = responses(herd);
  EXPECT_EQ(outcomes(answers), (Tally{{"200 REVALIDATED", 1}, {"200 COLLAPSED", 99}}));
  EXPECT_EQ(bodies(answers), (Tally{{"render 1", 100}}));
  EXPECT_TRUE(origin.request(2).has("If-Modified-Since"));
  EXPECT_EQ(get().header("X-Checked"), "yes");
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Freshness, WithRevalidateOffARefreshSendsNoValidators) {
  render_in(0s, {"ETag: \"a\""});
  start("ttl: 60s, revalidate: false");
  get();
  advance(61s);
  EXPECT_EQ(get().body, "render 2");
}

TEST_F(Freshness, A304AboutAnotherCopyIsFollowedByAFullFetch) {
  origin.handle([](Render& render) {
    render.request.has("If-None-Match") ? render.reply(304, {"ETag: \"b\""}, "")
                                        : render.page({"ETag: \"a\""});
  });
  start();
  get();
  advance(61s);
  EXPECT_EQ(get().body, "render 3");
}

TEST_F(Freshness, ANoCacheAnswerIsRevalidatedForEachUseAndNeverServedStale) {
  render_in(0s, {"ETag: \"a\"", "Cache-Control: no-cache"});
  start("ttl: 60s, stale_while_revalidate: 1h");
  for (const char* outcome : {"MISS", "REVALIDATED", "REVALIDATED"}) EXPECT_EQ(get().outcome(), outcome);
  fail_with(500);
  EXPECT_EQ(get().status(), 500);
}

TEST_F(Freshness, ADefiniteButUncacheableAnswerRemovesTheEntry) {
  start("ttl: 60s, stale_while_revalidate: 1h");
  get();
  advance(61s);
  fail_with(302);
  EXPECT_EQ(get().outcome(), "STALE");
  await_figure("entries", 0);
  EXPECT_EQ(get().status(), 302);
}

TEST_F(Freshness, AFailureKeepsTheEntryWithinStaleIfError) {
  for (const int status : {500, 503, 408, 429}) {
    origin.serve_pages({});
    start("ttl: 60s, stale_if_error: 30s");
    get();
    fail_with(status, {"Cache-Control: max-age=5"});
    advance(61s);
    const Message stale = get();
    EXPECT_EQ(stale.status(), 200);
    EXPECT_THAT(stale.header("Cache-Status"),
                HasSubstr(concat("fwd=stale; fwd-status=", status, "; ttl=-1")));
    advance(30s);
    EXPECT_EQ(get().status(), status);
    EXPECT_EQ(get().outcome(), "HIT") << "with no usable copy, a cacheable error is stored";
  }
}

TEST_F(Freshness, AFailingOriginUnderAStalePageSeesAHandfulOfTriesInTenSeconds) {
  start();
  get();
  advance(61s);
  fail_with(500);
  Wire client = connect();
  for (int i = 0; i < 1000; ++i, advance(10ms)) {
    client.send(request_text("/"));
    ASSERT_EQ(client.response().body, "render 1");
  }
  EXPECT_EQ(origin.renders(), 1U + 5U);
  origin.serve_pages({});
  advance(10s);
  EXPECT_EQ(get().outcome(), "MISS");
}

TEST_F(Freshness, AFailedFlightFailsOnceAndItsBodyGoesOnlyToTheFirst) {
  fail_with(500, {"Set-Cookie: id=a"});
  start();
  origin.gate.close();
  auto herd = park(50);
  origin.gate.open();
  const auto answers = responses(herd);
  EXPECT_EQ(outcomes(answers), (Tally{{"500 MISS", 1}, {"500 COLLAPSED", 49}}));
  EXPECT_EQ(bodies(answers)["the origin's own words"], 1U);
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Freshness, WithNoCopyBackoffStartsAtTheThirdFailure) {
  fail_with(500);
  start();
  for (const char* outcome : {"MISS", "MISS", "MISS", "REJECTED"}) EXPECT_EQ(get().outcome(), outcome);
  EXPECT_TRUE(get().has("Retry-After"));
  EXPECT_EQ(origin.renders(), 3U);
  origin.serve_pages({});
  advance(3s);
  EXPECT_EQ(get().status(), 200);
}

TEST_F(Freshness, AnIncompleteBodyIsNeverStoredAndItsReadersCanTell) {
  start();
  for (const std::string framing :
       {"Content-Length: 99\r\n\r\nhalf", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n", "\r\nhalf"}) {
    origin.handle([this, framing](Render& render) {
      render.wire.send("HTTP/1.1 200 OK\r\n" + framing);
      origin.body_gate.pass();
      framing.starts_with('\r') ? render.wire.reset() : render.wire.close();
    });
    origin.body_gate.close();
    Wire current = ask("/");
    Message to_current = current.read_head();
    Wire old = connect();
    old.send("GET / HTTP/1.0\r\nHost: site.test\r\n\r\n");
    Message to_old = old.read_head();
    origin.body_gate.open();
    current.read_body(to_current, true);
    old.read_body(to_old, true);
    EXPECT_FALSE(to_current.complete || to_old.complete) << framing;
    EXPECT_EQ(figure("entries"), 0);
  }
}

TEST_F(Freshness, ABodyWithNoFramingIsCompleteAfterACleanClose) {
  origin.handle([](Render& render) {
    render.wire.send("HTTP/1.0 200\r\n\r\n" + patterned(100'000));
    render.wire.close();
  });
  start();
  EXPECT_TRUE(get().complete);
  const Message hit = get();
  EXPECT_EQ(hit.outcome(), "HIT");
  EXPECT_TRUE(hit.body == patterned(100'000));
}

TEST_F(Freshness, TheOriginsAgeDoesNotShortenARoutesTtl) {
  origin.serve_pages({"Cache-Control: max-age=315360000", "Age: 583098"});
  start("ttl: 1h");
  get();
  advance(59min);
  EXPECT_EQ(get().outcome(), "HIT");
  advance(2min);
  EXPECT_EQ(get().outcome(), "MISS");
}

TEST_F(Freshness, A304DoesNotUpdateWhatIsTiedToTheStoredBody) {
  origin.handle([](Render& render) {
    const bool unchanged = render.request.has("If-None-Match");
    render.reply(unchanged ? 304 : 200,
                 {"ETag: \"a\"", concat("Content-Security-Policy: script-src 'nonce-n", render.number, '\''),
                  concat("Link: </a.js>; rel=preload; nonce=n", render.number),
                  concat("Content-Security-Policy-Report-Only: report-uri /", render.number)},
                 unchanged ? "" : "<script nonce=n1>");
  });
  start();
  get();
  advance(61s);
  for (const char* outcome : {"REVALIDATED", "HIT"}) {
    const Message answer = get();
    EXPECT_EQ(answer.outcome(), outcome);
    EXPECT_EQ(answer.header("Content-Security-Policy"), "script-src 'nonce-n1'");
    EXPECT_THAT(answer.header("Link"), HasSubstr("n1"));
    EXPECT_EQ(answer.header("Content-Security-Policy-Report-Only"), "report-uri /2");
  }
}

TEST_F(Freshness, TheOriginsMaintenancePageReachesWaitersAndThoseWhoComeDuringTheBackoff) {
  for (const int status : {502, 503, 504}) {
    fail_with(status, {"Retry-After: 3600", "Cache-Control: no-store", "Set-Cookie: __cf_bm=1"});
    start();
    const size_t before = origin.renders();
    origin.gate.close();
    auto herd = park(10);
    origin.gate.open();
    std::vector<Message> answers = responses(herd);
    while (answers.size() < 20) answers.push_back(get());
    for (const Message& answer : answers) {
      EXPECT_EQ(answer.status(), status);
      EXPECT_EQ(answer.body, "the origin's own words");
      EXPECT_EQ(answer.header("Retry-After"), "3600");
      EXPECT_EQ(answer.has("Set-Cookie"), answer.outcome() == "MISS");
    }
    EXPECT_EQ(origin.renders() - before, 3U);
    origin.serve_pages({});
    advance(3s);
    EXPECT_EQ(get().status(), 200);
  }
}

TEST_F(Freshness, AMaintenancePageYieldsToAStaleCopyAndIsNotSharedIfItIsPersonal) {
  start();
  get("/old");
  advance(61s);
  fail_with(503);
  EXPECT_EQ(get("/old").body, "render 1");
  for (const char* line : {"Cache-Control: private", "Set-Cookie: id=a", "Vary: X-User", "Vary: *"}) {
    fail_with(503, {line});
    start();
    origin.gate.close();
    auto first = park(1, "/", {"X-User: a"});
    auto second = park(1, "/", {"X-User: b"});
    origin.gate.open();
    EXPECT_EQ(first[0].response().body, "the origin's own words");
    EXPECT_THAT(second[0].response().body, HasSubstr("503 Service Unavailable")) << line;
    for (int i = 0; i < 3; ++i) get("/", {"X-User: a"});
    EXPECT_THAT(get("/", {"X-User: b"}).body, HasSubstr("503 Service Unavailable")) << line;
  }
}

}  // namespace herdless::test
