#include <cstring>
#include <future>
#include <random>

#include "cache/compress/gunzip.hpp"
#include "support/proxy_test.hpp"

namespace herdless::test {

class Relaying : public ProxyTest {
 protected:
  void echo_bodies() {
    origin.handle([](Render& render) { render.reply(200, {}, render.body()); });
  }

  void serve_in_chunks(const std::string& page) {
    origin.handle([page](Render& render) {
      render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
      for (size_t at = 0; at < page.size(); at += 50'000) render.wire.send(chunk(page.substr(at, 50'000)));
      render.wire.send(chunk(""));
    });
  }

  // Serves `large` in chunks, or the rest of it from some byte. Each answer has the next of these tags.
  void serve_with_tags(const Lines& tags, const std::string& type = "video/mp4") {
    origin.handle([tags, type, page = large](Render& render) {
      const Lines headers{"ETag: " + tags.at(render.number - 1), "Content-Type: " + type};
      if (!render.request.has("Range")) {
        render.wire.send(concat("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n", headers[0], "\r\n",
                                headers[1], "\r\n\r\n", chunk(page), chunk("")));
        return;
      }
      const size_t first = std::stoul(render.request.header("Range").substr(6));
      render.reply(
          206, {headers[0], concat("Content-Range: bytes ", first, '-', page.size() - 1, '/', page.size())},
          page.substr(first));
    });
  }

  // The relay drops this client at once, and not after it has held up another for some seconds.
  Message get_as_dropped_reader(const Lines& headers = {}) {
    start("ttl: 60s", "cache: {max_memory: 8MiB, max_object: 1MiB}");
    origin.gate.close();
    auto readers = park(1, "/", headers);
    await_held(1);
    http::RequestHead head{"GET", "/", 11, {}};
    head.fields.add("Host", "site.test");
    head.fields.add("X-Forwarded-For", "127.0.0.1");
    proxy::Worker& worker = service->admin_worker();
    const policy::Request request = policy::classify(head, {}, worker.site->routes);
    const cache::FlightPtr flight =
        cache::Store::PageLock(worker.storage.store, request.key).page()->find_flight(request);
    cache::Reader eager(flight, cache::Reader::Role::observer);
    eager.skip_to(2 * large.size());
    origin.gate.open();
    const auto drop_until_the_end = [&] {
      if (flight->step() == cache::Step::relaying) flight->drop_laggards();
      eager.skip_to(2 * large.size());
      return has_ended(flight->step());
    };
    EXPECT_TRUE(eventually(drop_until_the_end));
    return readers[0].response();
  }

  std::string large = patterned(24'000'000);
};

TEST_F(Relaying, EveryMethodIsPassedWithItsBody) {
  echo_bodies();
  start();
  Wire client = connect();
  for (const char* method : {"POST", "PUT", "PATCH", "DELETE", "OPTIONS", "PROPFIND"}) {
    client.send(request_text("/a", {"Content-Length: 4"}, method) + "data");
    const Message answer = client.response();
    EXPECT_EQ(answer.body, "data");
    EXPECT_EQ(answer.header("Cache-Status"), "herdless; fwd=method; detail=method");
    EXPECT_EQ(origin.last_request().start_line, concat(method, " /a HTTP/1.1"));
  }
}

TEST_F(Relaying, HopByHopFieldsStopHereInBothDirections) {
  origin.serve_pages({"Connection: X-Inner", "X-Inner: 1", "Keep-Alive: timeout=5", "X-Cache: theirs"});
  start();
  const Message answer =
      get("/", {"Connection: X-Outer, X-Forwarded-For", "X-Outer: 1", "Proxy-Authorization: a"});
  EXPECT_FALSE(answer.has("X-Inner") || answer.has("Keep-Alive"));
  EXPECT_EQ(answer.outcome(), "MISS");
  EXPECT_TRUE(answer.has("Date"));
  EXPECT_THAT(origin.request(1).lines,
              ElementsAre("Host: site.test", "X-Forwarded-For: 127.0.0.1", "X-Forwarded-Proto: http",
                          "Accept-Encoding: identity", "Via: 1.1 herdless"));
}

TEST_F(Relaying, ConnectionsAreKeptOnBothSides) {
  start();
  Wire client = connect();
  for (int i = 1; i <= 5; ++i) {
    client.send(request_text(concat('/', i)));
    EXPECT_EQ(client.response().body, concat("render ", i));
  }
  EXPECT_EQ(origin.connections(), 1U);
}

TEST_F(Relaying, AGetThatGetsNoByteOnAReusedConnectionIsSentOnceMore) {
  origin.handle(
      [](Render& render) { render.number == 1 || render.number == 3 ? render.page() : render.wire.close(); });
  start("ttl: 60s", "workers: 1");
  get("/1");
  EXPECT_EQ(get("/2").body, "render 3");
  EXPECT_EQ(get("/3").status(), 502);
  EXPECT_EQ(origin.renders(), 5U);
  EXPECT_EQ(ask("/4", {}, "POST").response().status(), 502);
  EXPECT_EQ(origin.renders(), 6U);
}

TEST_F(Relaying, AnOriginThatClosesIdleConnectionsCostsNoRequest) {
  start("cache: false", "workers: 1");
  for (const char* method : {"GET", "GET", "POST", "DELETE", "GET"}) {
    EXPECT_EQ(ask("/", {}, method).response().status(), 200);
    origin.close_connections();
  }
}

TEST_F(Relaying, AnOriginThatIsDownIsA502) {
  const std::string gone = TestOrigin().url();
  start("ttl: 60s", "origin: " + gone);
  EXPECT_EQ(get().status(), 502);
  EXPECT_THAT(log(), HasSubstr(gone + ": it cannot be reached"));
}

TEST_F(Relaying, ALargeUploadStreamsInEitherFraming) {
  echo_bodies();
  start();
  EXPECT_TRUE(raw(request_text("/", {concat("Content-Length: ", large.size())}, "PUT") + large).body ==
              large);
  EXPECT_TRUE(raw(request_text("/", {"Transfer-Encoding: chunked"}, "PUT") + chunk(large) + chunk("")).body ==
              large);
  EXPECT_EQ(figure("memory_bytes"), 0);
}

TEST_F(Relaying, AFillThatOutgrowsMaxObjectStillReachesEveryReader) {
  serve_in_chunks(large);
  start("ttl: 60s", "cache: {max_memory: 8MiB, max_object: 1MiB}");
  origin.gate.close();
  auto readers = park(2);
  origin.gate.open();
  auto other = std::async(std::launch::async, [&] { return readers[1].response(); });
  EXPECT_TRUE(readers[0].response().body == large);
  EXPECT_TRUE(other.get().body == large);
  EXPECT_EQ(origin.renders(), 1U);
  EXPECT_EQ(figure("entries"), 0);
}

TEST_F(Relaying, AnOversizeFlightTakesNoNewReadersAndDropsOneThatHoldsUpTheOthers) {
  serve_in_chunks(large);
  start("ttl: 60s", "cache: {max_memory: 8MiB, max_object: 1MiB}");
  origin.gate.close();
  auto readers = park(2);
  origin.gate.open();
  auto eager = std::async(std::launch::async, [&] { return readers[1].response(); });
  await_figure("flights", 0);
  EXPECT_EQ(ask("/").read_head().outcome(), "MISS");
  EXPECT_LT(figure("memory_bytes"), 8 << 20);
  EXPECT_TRUE(eager.get().body == large);
  EXPECT_FALSE(readers[0].response().complete);
}

TEST_F(Relaying, ADroppedReaderGetsTheRestByARangeRequest) {
  serve_with_tags({"\"1\"", "\"1\""});
  const Message answer = get_as_dropped_reader();
  EXPECT_TRUE(answer.complete && answer.body == large);
  EXPECT_TRUE(origin.last_request().has("Range"));
}

TEST_F(Relaying, ADroppedReaderOfGzipGetsOneWholeGzipBody) {
  // These bytes do not compress, so the client falls behind.
  std::mt19937_64 random(large.size());
  for (size_t at = 0; at < large.size(); at += sizeof(uint64_t)) {
    const uint64_t bits = random();
    std::memcpy(&large[at], &bits, sizeof(bits));
  }
  serve_with_tags({"\"1\"", "\"1\""}, "text/plain");
  const Message answer = get_as_dropped_reader({"Accept-Encoding: gzip"});
  EXPECT_TRUE(cache::gunzip(answer.body, 2 * large.size()) == large);
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Relaying, ADroppedReaderGetsNoBytesOfAnotherVersion) {
  serve_with_tags({"\"1\"", "\"2\""});
  EXPECT_FALSE(get_as_dropped_reader().complete);
}

TEST_F(Relaying, ADroppedReaderGetsNoBytesOfAnotherRenderWithTheSameDateAndLength) {
  origin.handle([size = large.size()](Render& render) {
    render.reply(200, {"Last-Modified: Sun, 06 Nov 1994 08:49:37 GMT", "Date: Mon, 07 Nov 1994 08:49:37 GMT"},
                 std::string(size, render.number == 1 ? 'a' : 'b'));
  });
  const Message answer = get_as_dropped_reader();
  EXPECT_FALSE(answer.complete);
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Relaying, AnOversizeFlightEndsWithItsLastReader) {
  serve_in_chunks(large);
  start("ttl: 60s", "cache: {max_object: 1MiB}");
  ask("/").read(2'000'000);
  EXPECT_TRUE(eventually([&] { return origin.open_connections() == 0; }));
  EXPECT_LT(figure("sent_bytes_total"), 20'000'000);
}

TEST_F(Relaying, ADrainFinishesRequestsUnderWayAndClosesTheRest) {
  start();
  Wire idle = ask("/warm");
  idle.response();
  origin.gate.close();
  auto waiting = park(3);
  auto drained = std::async(std::launch::async, [&] { service->drain(); });
  EXPECT_TRUE(idle.is_closed());
  EXPECT_FALSE(connect().send("x"));
  origin.gate.open();
  EXPECT_EQ(bodies(responses(waiting)), (Tally{{"render 2", 3}}));
  waiting.clear();
  drained.get();
  EXPECT_THAT(log(), Not(HasSubstr("drain_timeout")));
}

}  // namespace herdless::test
