#include "support/proxy_test.hpp"

namespace herdless::test {

using Coalescing = ProxyTest;

TEST_F(Coalescing, AThousandClientsAreOneRenderColdOrExpiredWithAnyNumberOfWorkers) {
  size_t renders = 0;
  for (const int workers : {1, 2, 8}) {
    start("ttl: 60s", concat("workers: ", workers));
    for (const char* state : {"cold", "expired"}) {
      origin.gate.close();
      auto herd = park(1000);
      origin.gate.open();
      const auto answers = responses(herd);
      EXPECT_EQ(origin.renders(), ++renders) << state;
      EXPECT_EQ(outcomes(answers), (Tally{{"200 MISS", 1}, {"200 COLLAPSED", 999}}));
      EXPECT_EQ(bodies(answers), (Tally{{concat("render ", renders), 1000}}));
      EXPECT_EQ(get().outcome(), "HIT");
      advance(61s);
    }
  }
}

TEST_F(Coalescing, WaitersStreamTheBodyAndALateOneStartsFromItsFirstByte) {
  origin.handle([&](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nfirst");
    origin.body_gate.pass();
    render.wire.send("-last");
  });
  origin.body_gate.close();
  start();
  std::vector<Wire> readers;
  for (const char* outcome : {"MISS", "COLLAPSED"}) {
    Wire& reader = readers.emplace_back(ask("/"));
    EXPECT_EQ(reader.read_head().outcome(), outcome);
    EXPECT_EQ(reader.read(5), "first");
  }
  readers.front().reset();
  origin.body_gate.open();
  EXPECT_EQ(readers.back().read(5), "-last");
  EXPECT_EQ(get().body, "first-last");
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Coalescing, ClientsThatHangUpAreFreedAtOnceAndTheFlightStillFills) {
  start();
  origin.gate.close();
  auto herd = park(1000);
  await_held(1);
  if (!uses_http2) herd.front().send(request_text("/pipelined"));
  herd.clear();
  await_figure("connections", 0);
  EXPECT_EQ(figure("waiters"), 0);
  origin.gate.open();
  await_figure("entries", 1);
  EXPECT_EQ(get().outcome(), "HIT");
}

TEST_F(Coalescing, AReaderThatStallsHoldsUpNobody) {
  const std::string page = patterned(12'000'000);
  origin.handle([&](Render& render) { render.reply(200, {}, page); });
  start();
  origin.gate.close();
  auto readers = park(2);
  origin.gate.open();
  EXPECT_TRUE(readers[1].response().body == page);
  EXPECT_EQ(get().outcome(), "HIT");
  EXPECT_TRUE(readers[0].response().body == page);
  origin.forget();
}

TEST_F(Coalescing, WaitersThatTimeOutGet504AndNoFetchOfTheirOwn) {
  start("ttl: 60s, wait_timeout: 100ms");
  origin.gate.close();
  std::vector<Wire> herd;
  while (herd.size() < 500) herd.push_back(ask("/"));
  EXPECT_EQ(outcomes(responses(herd)), (Tally{{"504 REJECTED", 500}}));
  origin.gate.open();
  await_figure("entries", 1);
  EXPECT_EQ(get().outcome(), "HIT");
  EXPECT_EQ(origin.renders(), 1U);

  advance(61s);
  origin.gate.close();
  EXPECT_EQ(get().outcome(), "STALE-ERROR");
}

TEST_F(Coalescing, AFetchThatNeverAnswersEndsAtItsDeadlineAndTheKeyRecovers) {
  origin.handle([&](Render& render) { render.number == 1 ? origin.body_gate.pass() : render.page(); });
  origin.body_gate.close();
  start("ttl: 60s", "origin: {url: 'ORIGIN', response_timeout: 300ms}");
  EXPECT_EQ(get().status(), 504);
  ASSERT_EQ(reload("ttl: 60s").status(), 200);
  EXPECT_EQ(get().body, "render 2");
  EXPECT_THAT(log(), HasSubstr("origin.response_timeout"));
}

TEST_F(Coalescing, ABodyThatDripsPastTheDeadlineFreesTheKey) {
  origin.handle([&](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    eventually([&] { return !render.wire.send(chunk("x")); });
  });
  start("ttl: 60s", "origin: {url: 'ORIGIN', response_timeout: 500ms}");
  Wire reader = ask("/");
  EXPECT_EQ(reader.read_head().status(), 200);
  await_figure("flights", 0);
  EXPECT_EQ(ask("/").read_head().outcome(), "MISS");
}

TEST_F(Coalescing, WithRejectOnlyTheFirstRequestWaits) {
  start("ttl: 60s, on_busy: reject");
  origin.gate.close();
  auto first = park(1);
  const Message second = get();
  EXPECT_EQ(second.status(), 503);
  EXPECT_EQ(second.header("Retry-After"), "1");
  EXPECT_EQ(second.header("Cache-Status"), "herdless; detail=busy");
  origin.gate.open();
  EXPECT_EQ(first[0].response().body, "render 1");
}

TEST_F(Coalescing, WithFetchEveryoneRendersAndTheFirstToFinishFills) {
  origin.handle([&](Render& render) {
    if (render.number == 1) origin.body_gate.pass();
    render.page();
  });
  origin.body_gate.close();
  start("ttl: 60s, on_busy: fetch");
  auto first = park(1);
  ASSERT_TRUE(eventually([&] { return origin.renders() == 1; }));
  advance(1s);
  EXPECT_EQ(get().body, "render 2");
  origin.body_gate.open();
  EXPECT_EQ(first[0].response().body, "render 1");
  EXPECT_EQ(get().body, "render 2") << "the older render must not replace the newer";
}

TEST_F(Coalescing, SixLanguagesAreSixFetchesInTwoRounds) {
  origin.handle([](Render& render) {
    render.reply(200, {"Vary: Accept-Language"}, render.request.header("Accept-Language"));
  });
  start();
  origin.gate.close();
  std::vector<Wire> herd;
  while (herd.size() < 60) {
    herd.push_back(
        ask("/", {concat("Accept-Language: l", herd.size() % 6), concat("X-Request-Id: ", herd.size())}));
  }
  await_figure("waiters", 60);
  origin.gate.admit(1);
  await_held(5);
  origin.gate.open();
  for (size_t i = 0; i < herd.size(); ++i) EXPECT_EQ(herd[i].response().body, concat('l', i % 6));
  EXPECT_EQ(origin.renders(), 6U);
}

TEST_F(Coalescing, EachReadersMethodRangeAndConditionAreAnsweredFromOneCleanFetch) {
  origin.handle([](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nETag: \"a\"\r\nTransfer-Encoding: chunked\r\n\r\n" +
                     chunk("0123456789") + chunk(""));
  });
  start();
  origin.gate.close();
  auto ranged =
      park(1, "/",
           {"Range: bytes=2-4", "If-None-Match: \"b\"", "Cache-Control: no-cache", "Accept-Encoding: gzip"});
  auto conditional = park(1, "/", {"If-None-Match: \"a\""});
  Wire head = ask("/", {"Connection: close"}, "HEAD");
  await_figure("waiters", 3);
  origin.gate.open();
  EXPECT_EQ(ranged[0].response().body, "234");
  EXPECT_EQ(conditional[0].response().status(), 304);
  EXPECT_EQ(head.read_head().status(), 200);
  EXPECT_TRUE(head.is_closed());
  ASSERT_EQ(origin.renders(), 1U);
  for (const char* name : {"Range", "If-None-Match", "Cache-Control"})
    EXPECT_FALSE(origin.request(1).has(name));
  EXPECT_EQ(origin.request(1).header("Accept-Encoding"), "identity");
}

TEST_F(Coalescing, InterimResponsesGoOnlyToTheRequestThatCausedTheFlight) {
  origin.handle([](Render& render) {
    render.reply(103, {"Link: </a.css>"}, "");
    render.page();
  });
  start();
  origin.gate.close();
  auto first = park(1);
  auto second = park(1);
  origin.gate.open();
  EXPECT_EQ(first[0].response().header("Link"), "</a.css>");
  EXPECT_EQ(first[0].response().status(), 200);
  EXPECT_EQ(second[0].response().status(), 200);
  EXPECT_FALSE(get().has("Link"));
}

TEST_F(Coalescing, ReloadsDoNotReachTheOrigin) {
  start();
  get();
  for (int i = 0; i < 100; ++i)
    ASSERT_EQ(get("/", {"Cache-Control: no-cache", "Pragma: no-cache"}).outcome(), "HIT");
}

TEST_F(Coalescing, SpellingsOfAcceptEncodingCostNoMoreRendersThanEncodings) {
  origin.handle([](Render& render) {
    const bool gzip = render.request.header("Accept-Encoding").find("gzip") != std::string::npos;
    render.page({gzip ? "Content-Encoding: gzip" : "Vary: Accept-Encoding"});
  });
  start("ttl: 60s, compress: false");
  for (const char* accepted : {"gzip", "GZIP, deflate", "deflate, gzip;q=0.5"}) {
    EXPECT_EQ(get("/", {concat("Accept-Encoding: ", accepted)}).header("Content-Encoding"), "gzip");
  }
  for (const char* line :
       {"Accept: */*", "Accept-Encoding: identity", "Accept-Encoding: gzip;q=0, deflate"}) {
    EXPECT_FALSE(get("/", {line}).has("Content-Encoding"));
  }
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Coalescing, ASilenceThatOnlyStraddlesTheDeadlineLosesNoByte) {
  std::atomic<bool> late{false};
  origin.handle([&](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
    const Time quiet_from = net::now() + 400ms;
    eventually([&] { return render.wire.send(chunk("x")) && net::now() > quiet_from; });
    eventually([&] { return late.load(); });
    render.wire.send(chunk(""));
  });
  start("ttl: 60s", "origin: {url: 'ORIGIN', response_timeout: 1s}");
  Wire reader = ask("/");
  Message answer = reader.read_head();
  await_figure("flights", 0);
  late = true;
  reader.read_body(answer, true);
  EXPECT_TRUE(answer.complete);
  origin.forget();
}

TEST_F(Coalescing, AnOddButHarmlessPathIsOneRenderUnderItsOwnSpelling) {
  start("ttl: 60s", "routes: [{path: /account/*, cache: false}]");
  for (const char* path : {"/wiki/What%3F", "/wiki/What%3f", "/wiki/Steins;Gate"}) {
    origin.gate.close();
    auto herd = park(10, path);
    origin.gate.open();
    EXPECT_EQ(bodies(responses(herd)).size(), 1U);
    EXPECT_EQ(origin.last_request().target(), path);
  }
  EXPECT_EQ(origin.renders(), 3U);
}

TEST_F(Coalescing, ARangeOfABodyOfUnknownLengthStreamsIfItIsOpenOrOutOfTime) {
  origin.handle([&](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk("first"));
    origin.body_gate.pass();
    render.wire.send(chunk("-last") + chunk(""));
  });
  start("ttl: 60s", "routes: [{path: /hurried, wait_timeout: 300ms}]");
  for (const auto& [path, range] :
       {std::pair("/", "Range: bytes=0-"), std::pair("/hurried", "Range: bytes=2-")}) {
    origin.body_gate.close();
    Wire player = ask(path, {range});
    Message answer = player.read_head();
    EXPECT_EQ(answer.status(), 200);
    origin.body_gate.open();
    player.read_body(answer, true);
    EXPECT_EQ(answer.body, "first-last");
    EXPECT_EQ(get(path, {range}).status(), 206);
  }
  EXPECT_EQ(origin.renders(), 2U);
}

}  // namespace herdless::test
