#include <zlib.h>

#include "cache/flight/lookup.hpp"
#include "proxy/fetch/run.hpp"
#include "support/loop_test.hpp"
#include "support/proxy_test.hpp"
#include "support/samples.hpp"

namespace herdless::test {

class Fetching : public ProxyTest {
 protected:
  cache::Transit& transit() const { return service->admin_worker().storage.store.memory().transit(); }
};

TEST_F(Fetching, AFlightSendsItsRequestBodyOnceForAllItsReaders) {
  origin.handle(
      [](Render& render) { render.reply(200, {"Cache-Control: public, max-age=60"}, render.body()); });
  start();
  for (const size_t size : {size_t{0}, size_t{20}, size_t{300'000}}) {
    const std::string target = concat("/search/", size);
    const std::string question = patterned(size);
    origin.gate.close();
    proxy::Worker& worker = service->admin_worker();
    worker.loop.post([&worker, target, question] {
      const Sample sample(worker.site->routes, target);
      cache::Lookup lookup = cache::join_or_start_refresh(worker.storage.store, sample.request, false);
      lookup.fill->flight().set_body("QUERY", question);
      proxy::start_flight(worker, worker.site, std::move(*lookup.fill), {});
    });
    await_held(1);
    const size_t renders = origin.renders();
    auto readers = park(3, target);
    origin.gate.open();
    for (const Message& answer : responses(readers)) EXPECT_TRUE(answer.body == question);
    EXPECT_EQ(origin.renders(), renders);
    EXPECT_EQ(origin.last_request().start_line, concat("QUERY ", target, " HTTP/1.1"));
    EXPECT_EQ(origin.last_request().header("Content-Length"), concat(size));
  }
}

// A reader may leave while a tier is being asked.
TEST_F(Fetching, AFlightThatLosesItsReadersBeforeItFindsAFreeSlotIsStillStored) {
  start();
  proxy::Worker& worker = service->admin_worker();
  worker.loop.post([&worker] {
    const Sample sample(worker.site->routes, "/");
    cache::Hint hint;
    cache::Lookup lookup =
        cache::look_up(worker.storage.store, sample.request, hint, worker.now(), worker.random);
    lookup.reader.reset();
    proxy::start_flight(worker, worker.site, std::move(*lookup.fill), {});
  });
  await_figure("entries", 1);
}

TEST_F(Fetching, APassThatIsStoredOutlivesItsClient) {
  origin.handle([this](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nCache-Control: public, max-age=60\r\nContent-Length: 4\r\n\r\nab");
    origin.body_gate.pass();
    render.wire.send("cd");
  });
  start();
  origin.body_gate.close();
  EXPECT_EQ(ask("/", {"Authorization: Bearer a"}).read_head().outcome(), "MISS");
  await_figure("connections", 0);
  origin.body_gate.open();
  await_figure("entries", 1);
  EXPECT_EQ(get().body, "abcd");
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Fetching, APublicFilePastMaxObjectIsCompressedForALoneClient) {
  std::string json;
  while (json.size() < 600'000) append(json, R"({"id": )", json.size(), R"(, "state": "published"},)");
  origin.handle([json](Render& render) {
    if (render.request.target() == "/length")
      return render.reply(200, {"Content-Type: application/json"}, json);
    render.wire.send(
        "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nTransfer-Encoding: chunked\r\n\r\n" +
        chunk(json) + chunk(""));
  });
  start("ttl: 60s", "cache: {max_object: 64KiB}");
  for (const char* target : {"/length", "/chunked"}) {
    Message answer = get(target, {"Accept-Encoding: gzip"});
    EXPECT_EQ(answer.header("Content-Encoding"), "gzip");
    EXPECT_LT(answer.body.size(), json.size() / 5);
    std::string plain(json.size(), ' ');
    z_stream stream{};
    stream.next_in = reinterpret_cast<Bytef*>(answer.body.data());
    stream.avail_in = static_cast<uInt>(answer.body.size());
    stream.next_out = reinterpret_cast<Bytef*>(plain.data());
    stream.avail_out = static_cast<uInt>(plain.size());
    inflateInit2(&stream, MAX_WBITS + 16);
    EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
    inflateEnd(&stream);
    EXPECT_TRUE(plain == json);
    EXPECT_TRUE(get(target).body == json);
  }
  EXPECT_EQ(origin.renders(), 4U);
}

TEST_F(Fetching, AChunkedPageThatWasPastMaxObjectIsCompressedAndNotSaidToBeStored) {
  origin.handle([](Render& render) {
    render.wire.send("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n");
    render.wire.send(chunk(patterned(600'000)) + chunk(""));
  });
  start("ttl: 60s", "cache: {max_object: 64KiB}");
  EXPECT_EQ(get().body.size(), 600'000U);
  const Message again = get("/", {"Accept-Encoding: gzip"});
  EXPECT_EQ(again.header("Content-Encoding"), "gzip");
  EXPECT_LT(again.body.size(), 60'000U);
  EXPECT_THAT(again.header("Cache-Status"), Not(HasSubstr("stored")));
}

TEST_F(Fetching, OneClientsLargeFilesAreAllStoredWhileMemoryIsFree) {
  const std::string file = patterned(1'000'000);
  origin.handle([this, file](Render& render) {
    render.wire.send(concat("HTTP/1.1 200 OK\r\nContent-Length: ", file.size(), "\r\n\r\n"));
    origin.body_gate.pass();
    render.wire.send(file);
  });
  start("ttl: 1h", "cache: {max_memory: 16MiB}");
  origin.body_gate.close();
  std::vector<Wire> readers;
  while (readers.size() < 5) {
    readers.push_back(ask(concat("/file/", readers.size())));
    ASSERT_EQ(readers.back().read_head().status(), 200);
  }
  origin.body_gate.open();
  for (Wire& reader : readers) EXPECT_TRUE(reader.read(file.size()) == file);
  for (int i = 0; i < 5; ++i) EXPECT_EQ(get(concat("/file/", i)).outcome(), "HIT");
}

TEST_F(Fetching, LargeFilesFromASlowOriginKeepToTheirShareAndPopularPagesStay) {
  const std::string file = patterned(400'000);
  origin.handle([this, file](Render& render) {
    if (!render.request.target().starts_with("/file")) return render.reply(200, {}, patterned(20'000));
    render.wire.send(concat("HTTP/1.1 200 OK\r\nContent-Length: ", file.size() + 1, "\r\n\r\n", file));
    origin.body_gate.pass();
    render.wire.send("!");
  });
  start("ttl: 1h",
        "origin: {url: ORIGIN, max_concurrency: 100}\ncache: {max_memory: 8MiB}\nlimits: {send_timeout: 1h}");
  for (int i = 0; i < 100; ++i) get(concat("/page/", i % 50));
  origin.body_gate.close();
  std::vector<Wire> readers;
  while (readers.size() < 30) {
    readers.push_back(ask(concat("/file/", readers.size())));
    ASSERT_EQ(readers.back().read_head().status(), 200);
    ASSERT_TRUE(readers.back().read(file.size()) == file);
  }
  EXPECT_GT(transit().used(cache::Purpose::large_fill), 0U);
  EXPECT_LE(transit().used(), transit().limit());
  for (int i = 0; i < 50; ++i) ASSERT_EQ(get(concat("/page/", i)).outcome(), "HIT");
  for (const char* outcome : {"MISS", "HIT"}) EXPECT_EQ(get("/page/new").outcome(), outcome);
  origin.body_gate.open();
  for (Wire& reader : readers) EXPECT_EQ(reader.read(1), "!");
  EXPECT_TRUE(eventually([&] { return transit().used(cache::Purpose::large_fill) == 0; }));
}

class IdleConnections : public LoopTest {
 protected:
  // Gives the size of each connection's buffer once all are in the pool, the oldest first.
  Task<> leave_idle(size_t count, std::vector<size_t>& capacities) {
    origin::Pool pool(loop);
    std::vector<const origin::Connection*> all;
    while (all.size() < count) {
      auto connection = std::make_unique<origin::Connection>(loop, 1);
      const net::Fault fault = co_await connection->stream.connect(server.address(), net::never);
      EXPECT_EQ(fault, net::Fault::none);
      EXPECT_EQ(connection->reader.try_fill(connection->stream, net::MessageReader::body_read_size),
                net::Fault::again);
      all.push_back(connection.get());
      pool.put(std::move(connection), 1h);
    }
    for (const origin::Connection* each : all) capacities.push_back(each->reader.capacity());
  }

  TestOrigin server;
};

TEST_F(IdleConnections, OnlyTheEightNewestKeepALargeBuffer) {
  std::vector<size_t> capacities;
  run([&] { return leave_idle(20, capacities); });
  std::vector<size_t> expected(12, 0);
  expected.resize(20, net::MessageReader::body_read_size);
  EXPECT_EQ(capacities, expected);
}

}  // namespace herdless::test
