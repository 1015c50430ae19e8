#include "support/proxy_test.hpp"

namespace herdless::test {

class BadInput : public ProxyTest {
 protected:
  void expect_refusal(const std::string& bytes, int status, const std::string& setting = "") {
    Wire client = connect();
    client.send(bytes);
    EXPECT_EQ(client.response().status(), status) << bytes.substr(0, 200);
    EXPECT_TRUE(client.is_closed()) << bytes.substr(0, 200);
    EXPECT_THAT(log(), HasSubstr(setting));
  }

  Message answered_with(const std::string& bytes) {
    origin.handle([bytes](Render& render) { render.wire.send(bytes); });
    return get(concat('/', origin.renders()));
  }

  static std::string post(const Lines& headers) { return request_text("/", headers, "POST"); }
};

TEST_F(BadInput, ARequestWithAmbiguousFramingIsRefusedAndNothingOfItReachesTheOrigin) {
  uses_http2 = false;
  start();
  const std::vector<Lines> framings{{"Content-Length: 5", "Transfer-Encoding: chunked"},
                                    {"Transfer-Encoding: chunked", "Content-Length: 5"},
                                    {"Content-Length: 5", "Content-Length: 5"},
                                    {"Content-Length: 5, 5"},
                                    {"Content-Length: +5"},
                                    {"Content-Length: 99999999999999999999"},
                                    {"Content-Length:"},
                                    {"Content_Length: 5"},
                                    {"Content-Length : 5"},
                                    {"Transfer-Encoding: gzip, chunked"},
                                    {"Transfer-Encoding: identity"},
                                    {"Transfer-Encoding: chunked", "Transfer-Encoding: chunked"},
                                    {"Transfer-Encoding:", " chunked"},
                                    {"X: a\nContent-Length: 5"},
                                    {"X: a\rContent-Length: 5"}};
  for (const Lines& framing : framings)
    expect_refusal(post(framing) + chunk("") + request_text("/hidden"), 400);
  expect_refusal("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 400);
  EXPECT_EQ(origin.renders(), 0U);
}

TEST_F(BadInput, AMalformedRequestIsRefusedAtOnce) {
  uses_http2 = false;
  start();
  for (const char* bytes :
       {"GET / HTTP/1.1\r\n\r\n", "GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", "GET / HTTP/1.1\nHost: a\n\n", "GET /\r\n\r\n",
        "GET a HTTP/1.1\r\nHost: a\r\n\r\n", "GET /a#b HTTP/1.1\r\nHost: a\r\n\r\n", "\x16\x03\x01", "\n"}) {
    expect_refusal(bytes, 400);
  }
  expect_refusal("PRI * HTTP/2.0\r\n\r\n", 505);
  expect_refusal(request_text("a.test:443", {}, "CONNECT"), 501);
  expect_refusal(post({"Expect: miracles"}), 417);
  EXPECT_EQ(origin.renders(), 0U);
}

TEST_F(BadInput, ABodyThatTheOriginIgnoresCannotBecomeItsNextRequest) {
  start("cache: false", "workers: 1");
  const std::string hidden = request_text("/hidden");
  raw(post({concat("Content-Length: ", hidden.size()), "Connection: Content-Length"}) + hidden);
  EXPECT_EQ(origin.request(1).header("Content-Length"), concat(hidden.size()));
  EXPECT_EQ(origin.request(1).header("Connection"), "close");
  get();
  EXPECT_EQ(origin.connections(), 2U);
}

TEST_F(BadInput, EachLimitOnARequestHasItsStatusAndNamesItsSetting) {
  uses_http2 = false;
  origin.handle([](Render& render) { render.reply(200, {}, render.body()); });
  start("", "limits: {max_request_body: 1KiB}");
  const std::string chunked = post({"Transfer-Encoding: chunked"});
  expect_refusal(request_text('/' + std::string(17'000, 'a')), 414, "limits.max_target");
  expect_refusal("GET /" + std::string(17'000, 'a'), 414);
  expect_refusal(request_text("/", {"X: " + std::string(70'000, 'a')}), 431, "limits.max_request_head");
  expect_refusal(request_text("/", Lines(501, "X: a")), 431, "limits.max_fields");
  expect_refusal(post({"Content-Length: 1025"}), 413, "limits.max_request_body");
  expect_refusal(chunked + chunk(std::string(1025, 'a')), 413);
  expect_refusal(chunked + "1;" + std::string(5000, 'a'), 400, "limits.max_chunk_line");
  expect_refusal(chunked + "0\r\nX: " + std::string(17'000, 'a'), 431, "limits.max_trailers");
  expect_refusal(chunked + "zz\r\n", 400);
  EXPECT_EQ(get('/' + std::string(16'000, 'a'), {"X: " + std::string(40'000, 'a')}).status(), 200);
}

TEST_F(BadInput, SlowClientsAreTimedOut) {
  uses_http2 = false;
  origin.handle([](Render& render) { render.reply(200, {}, render.body() + patterned(15'000'000)); });
  start("cache: false", "limits: {head_timeout: 300ms, body_timeout: 100ms, send_timeout: 100ms}");
  expect_refusal("GET / HTTP/1.1\r\nHo", 408, "limits.head_timeout");
  expect_refusal(post({"Content-Length: 5"}) + "ab", 408, "limits.body_timeout");
  EXPECT_TRUE(connect().is_closed());
  Wire deaf = ask("/");
  ASSERT_TRUE(eventually([&] { return log().find("limits.send_timeout") != std::string::npos; }));
  EXPECT_FALSE(deaf.response().complete);
}

TEST_F(BadInput, IdleConnectionsAndSilentStreamsAreClosed) {
  start("", "limits: {idle_timeout: 50ms, stream_timeout: 50ms}");
  Wire idle = ask("/");
  idle.response();
  EXPECT_TRUE(idle.is_closed());
  for (const char* head : {"200 OK\r\nContent-Type: text/event-stream", "101 OK\r\nUpgrade: websocket"}) {
    origin.handle([head](Render& render) { render.wire.send(concat("HTTP/1.1 ", head, "\r\n\r\n")); });
    Wire listener = ask("/", {"Upgrade: websocket", "Connection: upgrade"});
    listener.read_head();
    EXPECT_TRUE(listener.is_closed());
  }
  EXPECT_THAT(log(), HasSubstr("limits.stream_timeout"));
}

TEST_F(BadInput, ConnectionsAndWaitersPastTheirLimitsGet503) {
  start("ttl: 60s", "limits: {max_connections: 3, max_waiters: 2}");
  origin.gate.close();
  auto waiters = park(2);
  Wire third = ask("/");
  EXPECT_EQ(third.response().header("Cache-Status"), "herdless; detail=waiters");
  EXPECT_THAT(log(), HasSubstr("limits.max_waiters"));
  expect_refusal(request_text("/other"), 503, "limits.max_connections");
  origin.gate.open();
  EXPECT_EQ(bodies(responses(waiters)), (Tally{{"render 1", 2}}));
}

TEST_F(BadInput, AUrlKeepsOnlyItsNewestVariants) {
  origin.serve_pages({"Vary: User-Agent"});
  start("ttl: 60s", "limits: {max_variants: 3}");
  for (int i = 0; i < 10; ++i) EXPECT_EQ(get("/", {concat("User-Agent: ", i)}).outcome(), "MISS");
  EXPECT_EQ(figure("entries"), 3);
  EXPECT_EQ(get("/", {"User-Agent: 9"}).outcome(), "HIT");
  EXPECT_THAT(log(), HasSubstr("limits.max_variants"));
}

TEST_F(BadInput, AnAnswerThatIsAmbiguousOrPastALimitIsA502AndItsConnectionIsClosed) {
  start();
  const std::string ok = "HTTP/1.1 200 OK\r\n";
  const std::string chunked = ok + "Transfer-Encoding: chunked\r\n\r\n";
  std::string interim;
  for (int i = 0; i < 101; ++i) interim += "HTTP/1.1 100 Continue\r\n\r\n";
  for (const std::string& bytes :
       {ok + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        ok + "Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", ok + "Content-Length: -1\r\n\r\n",
        ok + "Transfer-Encoding: gzip\r\n\r\n", std::string("SSH-2.0-server\r\n\r\n"),
        std::string("HTTP/1.1 099 Low\r\n\r\n"), ok + "X: " + std::string(300'000, 'a'),
        ok + "X: " + std::string(70'000, 'a') + "\r\n\r\n", response_text(200, Lines(501, "X: a"), ""),
        chunked + "zz\r\n", chunked + "1;" + std::string(5000, 'a'), interim}) {
    EXPECT_EQ(answered_with(bytes).status(), 502) << bytes.substr(0, 100);
    EXPECT_TRUE(eventually([&] { return origin.open_connections() == 0; }));
  }
  EXPECT_THAT(log(), AllOf(HasSubstr("limits.max_response_head"), HasSubstr("limits.max_fields"),
                           HasSubstr("limits.max_chunk_line")));
  answered_with(chunked + "0\r\nX: " + std::string(17'000, 'a'));
  EXPECT_THAT(log(), HasSubstr("limits.max_trailers"));
  EXPECT_EQ(figure("entries"), 0);
}

TEST_F(BadInput, ALargeHeadAndAFoldedLineFromTheOriginAreFine) {
  start();
  const std::string policy = std::string(60'000, 'a');
  const Message answer =
      answered_with(response_text(200, {"A: " + policy, "B: " + policy, "C: one", "\ttwo"}, "page"));
  EXPECT_EQ(answer.header("B"), policy);
  EXPECT_EQ(answer.header("C"), "one two");
}

TEST_F(BadInput, BytesAfterAnAnswerNeverBecomeTheNextAnswer) {
  start("ttl: 60s", "workers: 1");
  EXPECT_EQ(answered_with(response_text(200, {}, "first") + response_text(200, {}, "planted")).body, "first");
  EXPECT_EQ(answered_with(response_text(200, {}, "second")).body, "second");
}

TEST_F(BadInput, BytesThatAReadLeftBehindNeverBecomeTheAnswerToAPipelinedRequest) {
  start("ttl: 60s", "workers: 1");
  origin.handle([](Render& render) {
    if (render.request.target().starts_with("/next")) return render.reply(200, {}, "its own");
    const size_t size = std::stoul(render.request.header("Size"));
    const size_t head = response_text(200, {}, std::string(size - 100, 'x')).size() - (size - 100);
    render.wire.send(response_text(200, {}, std::string(size - head, 'x')) +
                     response_text(200, {}, "planted"));
  });
  // Within the first TCP window, so that the planted bytes have arrived by the end of the answer.
  for (size_t size = 4096; size <= 32768; size *= 2) {
    Wire client = connect();
    client.send(request_text("/", {concat("Size: ", size), "Cookie: a=b"}) +
                request_text(concat("/next", size)));
    client.response();
    EXPECT_EQ(client.response().body, "its own") << size;
    admin_post("/purge", R"({"all": true})");
  }
}

TEST_F(BadInput, TrailersChangeNothing) {
  start();
  const Message answer = answered_with("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" +
                                       chunk("page") + "0\r\nSet-Cookie: a=b\r\nContent-Length: 1\r\n\r\n");
  EXPECT_EQ(answer.body, "page");
  EXPECT_FALSE(get("/0").has("Set-Cookie"));
}

TEST_F(BadInput, ARequestThatKeepsComingBackIsStopped) {
  start();
  EXPECT_EQ(get("/", Lines(10, "Via: 1.1 herdless")).status(), 508);
  EXPECT_EQ(get("/", Lines(2, "Via: 1.1 herdless")).status(), 200);
}

TEST_F(BadInput, EmptyLinesDoNotKeepAConnectionOpen) {
  start("", "limits: {head_timeout: 100ms}");
  const Wire client = connect();
  EXPECT_TRUE(eventually([&] { return !client.send("\r\n"); }));
}

TEST_F(BadInput, RefusedConnectionsDoNotCountTowardsTheLimit) {
  start("", "limits: {max_connections: 1}");
  Wire admitted = ask("/");
  admitted.response();
  Wire refused = ask("/");
  EXPECT_EQ(refused.response().status(), 503);
  EXPECT_EQ(figure("connections"), 1);
}

TEST_F(BadInput, ALimitPassedAfterTheAnswerHasBegunIsStillLogged) {
  origin.handle(
      [](Render& render) { render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"); });
  start("", "limits: {max_request_body: 1KiB}");
  Wire client = ask("/", {"Transfer-Encoding: chunked"}, "POST");
  client.read_head();
  client.send(chunk(std::string(2000, 'a')));
  EXPECT_TRUE(client.is_closed());
  EXPECT_THAT(log(), HasSubstr("limits.max_request_body"));
}

TEST_F(BadInput, AnOriginThatNeverAcceptsAndADrainThatNeverEndsAreTimedOut) {
  const net::Address any_port = *net::Address::parse("127.0.0.1", 0);
  const Wire listener(socket(AF_INET, SOCK_STREAM, 0));
  ASSERT_EQ(bind_to(listener.descriptor(), any_port) + listen(listener.descriptor(), 0), 0);
  const net::Address address = local_end_of(listener.descriptor());
  const Wire fills_its_backlog(address);
  start("", "limits: {drain_timeout: 50ms}\nroutes: [{path: /a, origin: {url: 'http://" + address.text() +
                "', connect_timeout: 50ms}}]");
  EXPECT_EQ(get("/a").status(), 504);
  origin.gate.close();
  const auto stuck = park(1);
  service->drain();
  EXPECT_THAT(log(), AllOf(HasSubstr("origin.connect_timeout"), HasSubstr("limits.drain_timeout")));
}

}  // namespace herdless::test
