#include <filesystem>
#include <future>

#include "support/proxy_test.hpp"

namespace herdless::test {

using Protocol = ProxyTest;

TEST_F(Protocol, RangesAndIfRangeAreAnsweredFromStoredBodiesOfAnySize) {
  start();
  for (const size_t size : {1000U, 1'000'000U}) {
    const std::string page = patterned(size);
    const std::string path = concat('/', size);
    origin.handle([page](Render& render) { render.reply(200, {"ETag: \"a\""}, page); });
    get(path);
    const Message part = get(path, {"Range: bytes=-600", "If-Range: \"a\""});
    EXPECT_EQ(part.status(), 206);
    EXPECT_EQ(part.header("Content-Range"), concat("bytes ", size - 600, '-', size - 1, '/', size));
    EXPECT_EQ(part.body, page.substr(size - 600));
    EXPECT_TRUE(get(path, {"Range: bytes=0-1", "If-Range: W/\"a\""}).body == page);
    EXPECT_EQ(get(path, {"Range: bytes=9999999-"}).header("Content-Range"), concat("bytes */", size));
  }
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Protocol, ASeekInAVideoIsPassedOnAndTheWholeFileIsNotFetched) {
  origin.handle([](Render& render) {
    if (render.request.has("Range"))
      return render.reply(206, {"Content-Range: bytes 500-503/1000000000"}, "clip");
    render.wire.send("HTTP/1.1 200 OK\r\nContent-Length: 1000000000\r\n\r\n");
    const std::string block(1'000'000, 'v');
    int sent = 0;
    while (sent < 1000 && render.wire.send(block)) ++sent;
    EXPECT_LT(sent, 50);
  });
  start();
  for (int seek = 0; seek < 3; ++seek) EXPECT_EQ(get("/video", {"Range: bytes=500-503"}).body, "clip");
  EXPECT_EQ(origin.renders(), 4U) << "only the first seek has to find out how large the file is";
}

TEST_F(Protocol, AConditionalRequestGetsA304FromTheStoredCopy) {
  origin.serve_pages({"ETag: \"a\"", "Content-Type: text/html", "Vary: Accept"});
  start();
  get();
  const Message answer = get("/", {"If-None-Match: \"a\""});
  EXPECT_EQ(answer.status(), 304);
  EXPECT_TRUE(answer.has("ETag") && answer.has("Vary") && answer.has("Date"));
  EXPECT_FALSE(answer.has("Content-Type") || answer.has("Content-Length"));
  EXPECT_EQ(get("/", {"If-Match: \"b\""}).outcome(), "BYPASS");
}

TEST_F(Protocol, ASuccessfulUnsafeRequestInvalidatesItsUrlAndItsLocationsOnTheSameSite) {
  origin.handle([](Render& render) {
    if (render.request.start_line.starts_with("GET")) return render.page({"Vary: Accept"});
    const int status = render.request.start_line.starts_with("PUT") ? 403 : 303;
    render.reply(status, {"Location: b?gclid=1", "Content-Location: http://other.test/c"}, "");
  });
  start();
  get("/a", {"Accept: 1"});
  get("/a", {"Accept: 2"});
  get("/b");
  get("/c", {"Host: other.test"});
  ask("/a", {}, "PUT").response();
  EXPECT_EQ(figure("entries"), 4);
  ask("/a", {}, "POST").response();
  EXPECT_EQ(figure("entries"), 1);
  EXPECT_EQ(get("/c", {"Host: other.test"}).outcome(), "HIT");
}

TEST_F(Protocol, ALocationMayNameTheDefaultPort) {
  origin.handle([](Render& render) {
    if (render.request.start_line.starts_with("GET")) return render.page();
    render.reply(303, {"Location: http://SITE.test:80/b"}, "");
  });
  start();
  get("/b", {"Host: site.test"});
  ask("/a", {"Host: site.test"}, "POST").response();
  EXPECT_EQ(get("/b", {"Host: site.test"}).outcome(), "MISS");
}

TEST_F(Protocol, AnInvalidationBeatsAFetchThatBeganBeforeIt) {
  origin.handle([&](Render& render) {
    if (render.request.has("X-Slow")) origin.body_gate.pass();
    render.page({"Cache-Control: public"});
  });
  start();
  for (const char* line : {"X-Shared: 1", "Authorization: alone"}) {
    origin.body_gate.close();
    Wire reader = ask("/", {"X-Slow: 1", line});
    ASSERT_TRUE(eventually([&] { return origin.body_gate.waiting() == 1; }));
    ask("/", {}, "POST").response();
    origin.body_gate.open();
    EXPECT_TRUE(reader.response().complete);
    EXPECT_EQ(figure("entries"), 0) << line;
  }
}

TEST_F(Protocol, AnHttp10ClientGetsNoChunksAndNoInterimResponses) {
  origin.handle([](Render& render) {
    render.reply(103, {}, "");
    render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk("page") + chunk(""));
  });
  start("cache: false", "routes: [{path: /kept, cache: true, ttl: 1h}]");
  const Message answer = raw("GET / HTTP/1.0\r\n\r\n");
  EXPECT_EQ(answer.body, "page");
  EXPECT_FALSE(answer.has("Transfer-Encoding"));
  EXPECT_EQ(origin.request(1).header("Host"), service->addresses().front().text());

  raw("GET /kept HTTP/1.0\r\n\r\n");
  Wire client = connect();
  for (int i = 0; i < 2; ++i) {
    client.send("GET /kept HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
    EXPECT_EQ(client.response().header("Connection"), "keep-alive");
  }
}

TEST_F(Protocol, PipelinedRequestsAreAnsweredInOrder) {
  origin.handle([](Render& render) { render.reply(200, {}, render.request.target() + render.body()); });
  start();
  std::string requests;
  for (int i = 0; i < 100; ++i) {
    requests += i % 10 == 0 ? request_text("/post", {"Content-Length: 1"}, "POST") + "!\r\n"
                            : request_text(concat('/', i % 3));
  }
  Wire client = connect();
  client.send(requests);
  for (int i = 0; i < 100; ++i)
    ASSERT_EQ(client.response().body, i % 10 == 0 ? "/post!" : concat('/', i % 3));
}

TEST_F(Protocol, AHeadRequestGetsTheLengthAndNoBodyCachedOrNot) {
  start("ttl: 60s", "routes: [{path: /live, cache: false}]");
  Wire client = connect();
  for (const char* path : {"/", "/", "/live"}) {
    client.send(request_text(path, {}, "HEAD"));
    EXPECT_EQ(client.read_head().header("Content-Length"), "8");
  }
  client.send(request_text("/"));
  EXPECT_EQ(client.response().body, "render 2")
      << "the first HEAD of an unknown family is passed on as it is";
}

TEST_F(Protocol, AnAbsoluteTargetReplacesHost) {
  start();
  get("http://real.test/a?b", {"Host: other.test"});
  EXPECT_EQ(origin.request(1).target(), "/a?b");
  EXPECT_EQ(get("/a?b", {"Host: real.test"}).outcome(), "HIT");
}

TEST_F(Protocol, MaxForwardsIsSpent) {
  start();
  EXPECT_EQ(ask("*", {"Max-Forwards: 0"}, "OPTIONS").response().status(), 200);
  ask("*", {"Max-Forwards: 2"}, "OPTIONS").response();
  EXPECT_EQ(origin.request(1).header("Max-Forwards"), "1");
}

TEST_F(Protocol, Ipv6WorksOnBothSides) {
  if (!std::filesystem::exists("/proc/net/if_inet6") || read_file("/proc/net/if_inet6").empty())
    GTEST_SKIP() << "no IPv6";
  const TestOrigin v6("::1");
  start("ttl: 60s", "listen: '[::1]:0'\norigin: '" + v6.url() + "'");
  EXPECT_EQ(get("/", {"Host: [::1]:8080"}).body, "render 1");
  EXPECT_EQ(v6.request(1).header("X-Forwarded-For"), "::1");
}

TEST_F(Protocol, TheOriginsNameIsFollowedFromNotResolvingToMoving) {
  const TestOrigin moved;
  const auto current = std::make_shared<std::atomic<uint16_t>>(0);
  surroundings.resolver = {[current](const std::string&, uint16_t) {
                             const uint16_t port = *current;
                             return std::vector(port == 0 ? 0 : 1, *net::Address::parse("127.0.0.1", port));
                           },
                           5ms};
  start("cache: false", "origin: http://app.test\nworkers: 1");
  EXPECT_EQ(get().status(), 502);
  *current = origin.address().port();
  EXPECT_TRUE(eventually([&] { return advance(5s), get().status() == 200; }));
  *current = moved.address().port();
  EXPECT_TRUE(eventually([&] { return get().status() == 200 && moved.renders() > 0; }));
}

TEST_F(Protocol, EventsArriveAtOnceAndUnshared) {
  origin.handle([](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n" +
                     concat("data: ", render.number));
    render.wire.read(1);
  });
  start();
  origin.gate.close();
  auto listeners = park(2);
  origin.gate.open();
  std::set<std::string> events;
  for (Wire& listener : listeners) {
    listener.read_head();
    events.insert(listener.read(10));
  }
  EXPECT_THAT(events, ElementsAre("7\r\ndata: 1", "7\r\ndata: 2"));
  listeners.pop_back();
  EXPECT_TRUE(eventually([&] { return origin.open_connections() == 1; }))
      << "a listener's leaving ends its stream";
  service->drain();
  EXPECT_THAT(log(), Not(HasSubstr("drain_timeout")));
}

TEST_F(Protocol, AWebSocketIsTunnelledInBothDirectionsAfterA101) {
  origin.handle([](Render& render) {
    render.wire.send(
        "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\nhello");
    for (std::string frame = render.wire.read(4); !frame.empty(); frame = render.wire.read(4))
      render.wire.send(frame);
    render.wire.send("bye");
  });
  start();
  Wire client = ask("/", {"Upgrade: websocket", "Connection: keep-alive, Upgrade"});
  EXPECT_EQ(client.read_head().header("Upgrade"), "websocket");
  EXPECT_EQ(client.read(5), "hello");
  for (const char* frame : {"ping", "pong"}) {
    client.send(frame);
    EXPECT_EQ(client.read(4), frame);
  }
  client.finish_writing();
  EXPECT_EQ(client.read(99), "bye");
}

TEST_F(Protocol, AClientGoesOnSendingAfterTheOriginHasClosedItsSideOfATunnel) {
  std::promise<std::string> heard;
  origin.handle([&](Render& render) {
    render.reply(101, {"Upgrade: echo", "Connection: upgrade"}, "hello");
    render.wire.finish_writing();
    heard.set_value(render.wire.read(99));
  });
  start();
  Wire client = ask("/", {"Upgrade: echo", "Connection: upgrade"});
  client.read_head();
  EXPECT_EQ(client.read(99), "hello");
  client.send("goodbye");
  client.finish_writing();
  EXPECT_EQ(heard.get_future().get(), "goodbye");
  origin.forget();
}

TEST_F(Protocol, NothingIsTunnelledWithoutA101ThatWasAskedFor) {
  start("ttl: 60s");
  Wire client = connect();
  client.send(request_text("/", {"Upgrade: websocket", "Connection: upgrade"}) + request_text("/next"));
  EXPECT_EQ(client.response().outcome(), "BYPASS");
  EXPECT_EQ(client.response().outcome(), "MISS");

  origin.handle([](Render& render) { render.reply(101, {"Upgrade: h2c"}, ""); });
  EXPECT_EQ(get("/h2", {"Upgrade: h2c", "Connection: upgrade"}).status(), 502);
  EXPECT_FALSE(origin.last_request().has("Upgrade"));
}

TEST_F(Protocol, ExpectContinueIsAnsweredWithoutWaitingForTheOrigin) {
  origin.handle([](Render& render) { render.reply(200, {}, render.body()); });
  start();
  origin.gate.close();
  Wire client = ask("/", {"Expect: 100-continue", "Content-Length: 4"}, "POST");
  EXPECT_EQ(client.response().status(), 100);
  client.send("data");
  origin.gate.open();
  EXPECT_EQ(client.response().body, "data");
}

TEST_F(Protocol, AnAnswerInTheMiddleOfAnUploadReachesTheClient) {
  origin.handle([](Render& render) {
    render.reply(401, {}, "who are you?");
    render.wire.close();
  });
  start();
  for (const size_t sent : {10U, 20'000'000U}) {
    Wire client = ask("/", {"Content-Length: 1000000000"}, "PUT");
    EXPECT_TRUE(client.send(std::string(sent, 'x')));
    const Message answer = client.response();
    EXPECT_EQ(answer.body, "who are you?");
    EXPECT_EQ(answer.header("Connection"), uses_http2 ? "" : "close");
  }
}

TEST_F(Protocol, AnUploadThatIsCutShortNeverLooksWholeToTheOrigin) {
  std::promise<bool> complete;
  origin.handle([&](Render& render) {
    render.body();
    complete.set_value(render.request.complete);
  });
  start();
  Wire client = ask("/", {"Transfer-Encoding: chunked"}, "POST");
  client.send(chunk("half"));
  ASSERT_TRUE(eventually([&] { return origin.renders() == 1; }));
  client.close();
  EXPECT_FALSE(complete.get_future().get());
  origin.forget();
}

TEST_F(Protocol, AClientThatClosesItsSideStillGetsAllOfAPassedAnswer) {
  uses_http2 = false;
  origin.handle([&](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk("a"));
    origin.body_gate.pass();
    render.wire.send(chunk("b") + chunk(""));
  });
  origin.body_gate.close();
  start();
  Wire client = ask("/", {}, "POST");
  client.finish_writing();
  Message answer = client.read_head();
  origin.body_gate.open();
  client.read_body(answer, true);
  EXPECT_EQ(answer.body, "ab");
}

TEST_F(Protocol, APipelinedRequestNeverOverwritesAnUploadThatIsStillBeingSent) {
  // Around the size that the sockets hold, the last piece is the one that has to wait.
  const std::string upload = patterned(5'000'000);
  origin.handle([&](Render& render) {
    origin.body_gate.pass();
    render.wire.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n");
    origin.body_gate.pass();
    EXPECT_TRUE(upload.starts_with(render.body()));
    render.wire.close();
  });
  start();
  origin.body_gate.close();
  for (size_t size = 3'800'000; size < 4'300'000; size += 50'000) {
    Wire client = ask("/", {concat("Content-Length: ", size)}, "POST");
    auto sent = std::async(std::launch::async,
                           [&] { return client.send(upload.substr(0, size) + std::string(60'000, '!')); });
    sent.wait_for(100ms);
    origin.body_gate.admit(1);
    Message answer = client.read_head();
    origin.body_gate.admit(1);
    client.read_body(answer, true);
    EXPECT_TRUE(answer.complete);
  }
  origin.forget();
}

}  // namespace herdless::test
