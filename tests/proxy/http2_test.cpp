#include "support/certificate.hpp"
#include "support/http2_client.hpp"
#include "support/proxy_test.hpp"

namespace herdless::test {

// What is particular to HTTP/2. The rest of this suite runs over it too.
class Http2 : public ProxyTest {
 protected:
  struct Client : Wire, Http2Client {
    explicit Client(const net::Address& address) : Wire(address), Http2Client(descriptor()) {}
    using Http2Client::is_closed;
    using Http2Client::reset;
    using Http2Client::response;

    int32_t ask(const std::string& target, const Fields& more = {}) { return open(request(target, more)); }
    std::optional<uint32_t> end_of(int32_t id) {
      wait_until([&] { return streams[id].closed_with.has_value(); });
      return streams[id].closed_with;
    }
  };

  Client& dial(const std::string& more = "", const std::string& route = "ttl: 60s") {
    if (!service) start(route, "listen: {address: '127.0.0.1:0', http2: true}\n" + more);
    return clients_.emplace_back(service->addresses().front());
  }

 private:
  std::deque<Client> clients_;
};

TEST_F(Http2, AThousandStreamsOnAColdPageAreOneRender) {
  origin.gate.close();
  Client& client = dial("limits: {max_streams: 1000}");
  std::vector<int32_t> ids(1000);
  for (int32_t& id : ids) id = client.ask("/");
  await_figure("waiters", 1000);
  origin.gate.open();
  for (const int32_t id : ids) ASSERT_EQ(client.response(id).body, "render 1");
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Http2, AStreamThatStallsOrIsResetAffectsNoOther) {
  const std::string large = patterned(5'000'000);
  origin.handle([&](Render& render) {
    if (render.request.target() == "/held") origin.body_gate.pass();
    render.reply(200, {}, large);
  });
  origin.body_gate.close();
  Client& client = dial();
  const int32_t unread = client.ask("/"), cancelled = client.ask("/"), held = client.ask("/held");
  const int32_t unread_upload = client.open(Client::request("/held", {}, "POST"), true);
  client.send_data(unread_upload, patterned(30'000'000), true);
  client.wait_until([&] { return !client.streams[cancelled].body.empty(); });
  client.reset(cancelled);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(client.response(client.ask("/")).body == large);
  EXPECT_FALSE(client.streams[unread].has_ended);
  EXPECT_TRUE(client.response(unread).body == large);
  origin.body_gate.open();
  EXPECT_TRUE(client.response(held).body == large);
  service.reset();
  origin.forget();
}

TEST_F(Http2, AStreamThatIsNotReadOrNotFedTimesOutAloneAndAnIncompleteBodyIsAReset) {
  origin.handle([](Render& render) {
    render.body();
    const std::string whole = response_text(200, {}, patterned(3'000'000));
    render.wire.send(render.request.target() == "/cut" ? whole.substr(0, 100'000) : whole);
    render.wire.finish_writing();
  });
  Client& client = dial("limits: {send_timeout: 300ms, body_timeout: 100ms}");
  EXPECT_EQ(client.end_of(client.ask("/")), NGHTTP2_CANCEL);
  EXPECT_EQ(client.response(client.open(Client::request("/", {}, "PUT"), true)).status(), 408);
  EXPECT_EQ(client.end_of(client.ask("/cut")), NGHTTP2_INTERNAL_ERROR);
  EXPECT_EQ(client.response(client.ask("/", {{"range", "bytes=0-9"}})).status(), 206);
  EXPECT_THAT(log(), HasSubstr("limits.send_timeout"));
}

TEST_F(Http2, SplitCookiesAreJoinedBeforeAnyRuleLooks) {
  Client& client = dial();
  client.response(client.ask("/"));
  EXPECT_EQ(client.response(client.ask("/", {{"cookie", "_ga=1"}, {"cookie", "_gid=2"}})).outcome(), "HIT");
  EXPECT_EQ(
      client.response(client.ask("/", {{"cookie", "_ga=1"}, {"x-a", "b"}, {"cookie", "id=2 "}})).outcome(),
      "BYPASS");
  EXPECT_EQ(origin.last_request().header("Cookie"), "_ga=1; id=2");
  EXPECT_EQ(origin.last_request().header("Via"), "2.0 herdless");
}

TEST_F(Http2, AGetThatEndsWithAnEmptyFrameIsAHit) {
  Client& client = dial();
  const int32_t open_get = client.open(Client::request("/"), true);
  client.response(client.ask("/"));
  client.send_data(open_get, "", true);
  EXPECT_EQ(client.response(open_get).outcome(), "HIT");
}

TEST_F(Http2, NoRequestCanBeReadAsTwoAtTheOrigin) {
  const std::string second = "GET /second HTTP/1.1\r\nHost: site.test\r\n\r\n";
  Client& client = dial();
  for (const Client::Fields& fields : {
           Client::request("/ HTTP/1.1\r\n\r\nGET /second"),
           Client::request("/a b"),
           Client::request("http://other.test/"),
           Client::request("/", {}, "GET /second"),
           Client::request("/", {{"x-a", "1\r\n\r\n" + second}}),
           Client::request("/", {{"x-a", "1\nx-b: 2"}}),
           Client::request("/", {{"x-a: 1\r\nx-b", "2"}}),
           Client::request("/", {{"host", "other.test"}}),
           Client::request("/", {{":path", "/second"}}),
           Client::request("/", {{"transfer-encoding", "chunked"}}, "POST"),
           Client::request("/", {{"transfer_encoding", "chunked"}}, "POST"),
           Client::request("/", {{"content-length", "0"}, {"content-length", "5"}}, "POST"),
           Client::request("/", {{"connection", "upgrade"}, {"upgrade", "websocket"}}),
           Client::Fields{{":method", "CONNECT"}, {":authority", "site.test:80"}},
           Client::Fields{{":method", "GET"}, {":scheme", "http"}, {":authority", "a/b"}, {":path", "/"}},
       }) {
    const int status = client.response(client.open(fields)).status();
    EXPECT_TRUE(status == 0 || status == 400 || status == 501) << status << testing::PrintToString(fields);
  }
  for (const char* length : {"1", "999"}) {
    const int32_t id = client.open(Client::request("/", {{"content-length", length}}, "POST"), true);
    client.send_data(id, second, true);
    EXPECT_EQ(client.end_of(id), NGHTTP2_PROTOCOL_ERROR) << length;
  }
  EXPECT_EQ(origin.renders(), 0U);

  origin.handle([](Render& render) { render.reply(200, {}, render.body()); });
  const int32_t without_length = client.open(Client::request("/"), true);
  client.send_data(without_length, second, true);
  EXPECT_EQ(client.response(without_length).body, second);
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Http2, HeadsAndStreamsHaveLimits) {
  Client& client = dial("limits: {max_streams: 4, max_request_head: 1KiB, max_fields: 8, max_target: 100}");
  EXPECT_EQ(client.response(client.ask("/", {{"x-a", std::string(2000, 'a')}})).status(), 431);
  EXPECT_EQ(client.response(client.ask("/", Client::Fields(9, {"x-a", "b"}))).status(), 431);
  EXPECT_EQ(client.response(client.ask('/' + std::string(200, 'a'))).status(), 414);
  EXPECT_EQ(client.response(client.ask("/", Client::Fields(50, {"x-a", std::string(900, 'a')}))).status(), 0);
  origin.gate.close();
  std::vector<int32_t> ids(10);
  for (int32_t& id : ids) id = client.ask("/");
  await_figure("waiters", 4);
  origin.gate.open();
  for (const int32_t id : ids) EXPECT_EQ(client.response(id).status(), 200);
}

TEST_F(Http2, UploadsPastTheShareOfMemoryAreRefusedAndSucceedWhenSentAgain) {
  const std::string body = patterned(60'000);
  origin.handle([](Render& render) { render.reply(200, {}, concat(render.body().size())); });
  Client& client = dial("cache: {max_memory: 8MiB}");
  const Client::Fields post = Client::request("/", {{"content-length", concat(body.size())}}, "POST");
  // They are all on their way before the client hears of a lower limit.
  std::vector<int32_t> ids = client.open_all(post, 64, true);
  ASSERT_EQ(client.end_of(ids.back()), NGHTTP2_REFUSED_STREAM);
  std::erase_if(ids, [&](int32_t id) { return client.streams[id].closed_with == NGHTTP2_REFUSED_STREAM; });
  EXPECT_LE(ids.size() * body.size(), size_t{2} << 20U);
  EXPECT_LT(client.stream_limit(), 64U);

  Client& other = dial();
  const int32_t bystander = other.open(post, true);
  other.send_data(bystander, body, true);
  EXPECT_EQ(other.response(bystander).body, "60000");

  const int32_t again = client.open(post, true);
  client.send_data(again, body, true);
  for (const int32_t id : ids) client.send_data(id, body, true);
  for (const int32_t id : ids) EXPECT_EQ(client.response(id).body, "60000");
  EXPECT_EQ(client.response(again).body, "60000");
}

TEST_F(Http2, StreamsPastTheShareOfMemoryWaitForTheirTurnAndAreAllAnswered) {
  origin.gate.close();
  Client& first = dial("cache: {max_memory: 16MiB}");
  Client& second = dial();
  const std::vector<int32_t> ids = first.open_all(Client::request("/"), 200, false);
  // The refusal of a malformed request shows that those before it have been read.
  first.end_of(first.ask("/", {{"te", "gzip"}}));
  second.open_all(Client::request("/"), 200, false);
  second.end_of(second.ask("/", {{"te", "gzip"}}));
  await_held(1);
  EXPECT_LT(figure("waiters"), 100);
  origin.gate.open();
  for (const int32_t id : ids) {
    ASSERT_EQ(first.response(id).body, "render 1");
    ASSERT_EQ(second.response(id).body, "render 1");
  }
}

TEST_F(Http2, OnAProxysConnectionOnlyTheGreedyVisitorsUploadsAreRefused) {
  origin.handle([](Render& render) { render.reply(200, {}, concat(render.body().size())); });
  Client& proxy = dial("cache: {max_memory: 8MiB}\ntrusted_proxies: [127.0.0.1]");
  const auto post_as = [](const char* visitor) {
    return Client::request("/", {{"content-length", "60000"}, {"x-forwarded-for", visitor}}, "POST");
  };
  ASSERT_EQ(proxy.end_of(proxy.open_all(post_as("192.0.2.1"), 64, true).back()), NGHTTP2_REFUSED_STREAM);
  ASSERT_EQ(proxy.stream_limit(), 256U);
  const int32_t other = proxy.open(post_as("192.0.2.2"), true);
  proxy.send_data(other, patterned(60'000), true);
  EXPECT_EQ(proxy.response(other).body, "60000");
}

TEST_F(Http2, OnAProxysConnectionOnlyTheGreedyVisitorsStreamsWait) {
  origin.handle([&](Render& render) {
    if (render.request.target() == "/held") origin.body_gate.pass();
    render.reply(200, {}, "page");
  });
  origin.body_gate.close();
  Client& proxy = dial("cache: {max_memory: 16MiB}\ntrusted_proxies: [127.0.0.1]");
  const std::vector<int32_t> ids =
      proxy.open_all(Client::request("/held", {{"x-forwarded-for", "192.0.2.1"}}), 200, false);
  EXPECT_EQ(proxy.response(proxy.ask("/", {{"x-forwarded-for", "192.0.2.2"}})).body, "page");
  EXPECT_LT(figure("waiters"), 100);
  origin.body_gate.open();
  for (const int32_t id : ids) ASSERT_EQ(proxy.response(id).body, "page");
}

TEST_F(Http2, OpeningAndCancellingStreamsCostsTheOriginNoMoreThanItsSlotsAndEndsTheConnection) {
  origin.gate.close();
  Client& client = dial("origin: {url: ORIGIN, max_concurrency: 4}");
  for (int i = 0; i < 5000 && client.goaways.empty() && !client.is_closed; ++i)
    client.reset(client.ask(concat("/", i), {{"cookie", i % 2 == 0 ? "id=1" : "_ga=1"}}));
  client.wait_until([&] { return client.is_closed; });
  EXPECT_FALSE(client.goaways.empty());
  await_figure("queued", 0);
  origin.gate.open();
  EXPECT_EQ(get("/other").status(), 200);
  EXPECT_LE(origin.renders(), 5U);
}

TEST_F(Http2, TooManyMalformedRequestsEndTheConnection) {
  Client& client = dial();
  for (int i = 0; i < 5000 && client.goaways.empty(); ++i) client.end_of(client.ask("/", {{"te", "gzip"}}));
  ASSERT_EQ(client.goaways.size(), 1U);
  EXPECT_EQ(client.goaways[0].second, NGHTTP2_ENHANCE_YOUR_CALM);
}

TEST_F(Http2, DrainingSaysGoawayTwiceFinishesRequestsAndEndsEventStreams) {
  origin.handle([this](Render& render) {
    if (render.request.target() == "/") return origin.body_gate.pass(), render.page();
    render.wire.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\ndata: 1\n\n");
    render.wire.is_closed();
  });
  origin.body_gate.close();
  Client& client = dial();
  const int32_t events = client.ask("/events"), slow = client.ask("/");
  ASSERT_TRUE(client.wait_until(
      [&] { return !client.streams[events].body.empty() && origin.body_gate.waiting() == 1; }));
  std::jthread draining([&] { service->drain(); });
  ASSERT_TRUE(client.wait_until([&] { return client.goaways.size() == 2; }));
  EXPECT_THAT(client.goaways, ElementsAre(Pair(INT32_MAX, 0), Pair(slow, 0)));
  EXPECT_EQ(client.end_of(events), NGHTTP2_CANCEL);
  origin.body_gate.open();
  EXPECT_TRUE(client.response(slow).complete);
  EXPECT_TRUE(client.wait_until([&] { return client.is_closed; }));
  client.close();
}

TEST_F(Http2, AnIdleConnectionAndAnUnfinishedHeadAreClosedWithAGoaway) {
  Client& idle = dial("limits: {idle_timeout: 100ms, head_timeout: 500ms}");
  EXPECT_EQ(idle.response(idle.ask("/")).status(), 200);
  EXPECT_TRUE(idle.wait_until([&] { return idle.is_closed; }));
  EXPECT_THAT(idle.goaways, ElementsAre(Pair(1, 0)));

  using namespace std::string_literals;
  const std::string no_settings = "\0\0\0\4\0\0\0\0\0"s, head_without_end = "\0\0\1\1\0\0\0\0\1\x82"s;
  Wire slow = connect();
  slow.send(NGHTTP2_CLIENT_MAGIC + no_settings + head_without_end);
  slow.read(SIZE_MAX);
  EXPECT_TRUE(slow.is_closed());
  EXPECT_THAT(log(), HasSubstr("limits.head_timeout"));
}

TEST_F(Http2, ItIsOfferedByAlpnUnlessTurnedOffAndWithoutTlsOnlyWhereAsked) {
  const Certificate certificate("IP:127.0.0.1");
  const std::string secure =
      concat("{address: '127.0.0.1:0', tls: {cert: ", certificate.cert, ", key: ", certificate.key, "}");
  origin.handle([](Render& render) { render.reply(200, {}, patterned(300'000)); });
  start("ttl: 60s", concat("listen: ['127.0.0.1:0', ", secure, "}, ", secure,
                           ", http2: false}]\nlog: {format: combined, access: ", dir.path("log"), "}"));
  const auto curl = [&](const char* option, const char* scheme, size_t listener) {
    Process process({"curl", "-s", option, "--cacert", certificate.cert, "-o", dir.path("body"), "-w",
                     "%{http_version} %{http_code}", concat(scheme, service->addresses()[listener].text())});
    const bool is_whole = process.wait() == 0 && read_file(dir.path("body")) == patterned(300'000);
    return is_whole ? process.output() : "failed";
  };
  EXPECT_EQ(curl("--http2-prior-knowledge", "http://", 0), "failed");
  EXPECT_EQ(curl("--http2", "http://", 0), "1.1 200");
  EXPECT_EQ(curl("--http2", "https://", 1), "2 200");
  EXPECT_EQ(curl("--http1.1", "https://", 1), "1.1 200");
  EXPECT_EQ(curl("--http2", "https://", 2), "1.1 200");
  service.reset();
  EXPECT_THAT(read_file(dir.path("log")), HasSubstr("\"GET / HTTP/2.0\" 200 300000"));
}

}  // namespace herdless::test
