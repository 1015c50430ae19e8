#include "support/proxy_test.hpp"

namespace herdless::test {

class SlowDownloads : public ProxyTest {
 protected:
  static constexpr size_t file_size = 7'000'000;

  // On a busy machine, the last reader's turn may come after the usual limit.
  void start_patiently(const char* max_memory) {
    start("ttl: 1h", concat("cache: {max_memory: ", max_memory, "}\nlimits: {send_timeout: 1h}"));
  }

  void start_with_popular_pages(bool is_chunked) {
    origin.handle([is_chunked, file = std::string(file_size, 'x')](Render& render) {
      if (render.request.target() == "/long") return render.reply(200, {}, patterned(500'000));
      if (!render.request.target().starts_with("/file")) return render.reply(200, {}, patterned(20'000));
      if (!is_chunked) return render.reply(200, {}, file);
      render.wire.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk(file) + chunk(""));
    });
    start_patiently("48MiB");
    for (int i = 0; i < 400; ++i) get(concat("/page/", i % 200));
  }

  void expect_pages_kept() {
    for (int i = 0; i < 200; ++i) ASSERT_EQ(get(concat("/page/", i)).outcome(), "HIT");
    EXPECT_LE(figure("memory_bytes"), 48 << 20);
  }
};

TEST_F(SlowDownloads, PastTheirShareLargeBodiesAreRelayedAndPopularPagesStay) {
  for (const bool is_chunked : {false, true}) {
    start_with_popular_pages(is_chunked);
    std::vector<std::pair<Wire, Message>> readers;
    while (readers.size() < 12) {
      Wire reader = ask(concat("/file/", readers.size()));
      Message head = reader.read_head();
      readers.emplace_back(std::move(reader), std::move(head));
      await_figure("flights", 0);
    }
    expect_pages_kept();
    for (const char* outcome : {"MISS", "HIT"}) {
      EXPECT_EQ(get("/page/new").outcome(), outcome);
      EXPECT_EQ(get("/long").outcome(), outcome);
    }
    for (auto& [reader, answer] : readers) {
      reader.read_body(answer, true);
      EXPECT_EQ(answer.body.size(), file_size);
    }
    get("/file/later");
    EXPECT_EQ(get("/file/later").outcome(), "HIT");
  }
}

TEST_F(SlowDownloads, ManyThatAreRelayedCannotCrowdThePagesOutEither) {
  origin.handle([file = std::string(file_size, 'x')](Render& render) {
    render.reply(200, {}, render.request.target().starts_with("/file") ? file : patterned(5000));
  });
  start_patiently("2MiB");
  for (int i = 0; i < 60; ++i) get(concat("/page/", i % 20));
  std::vector<std::pair<Wire, Message>> readers;
  while (readers.size() < 24) {
    Wire reader = ask(concat("/file/", readers.size()));
    Message head = reader.read_head();
    readers.emplace_back(std::move(reader), std::move(head));
  }
  // Half are read to their end, by when the others have long filled their sockets.
  for (auto& [reader, answer] : std::span(readers).first(12)) {
    reader.read_body(answer, true);
    EXPECT_EQ(answer.body.size(), file_size);
  }
  for (int i = 0; i < 20; ++i) ASSERT_EQ(get(concat("/page/", i)).outcome(), "HIT");
  for (const char* outcome : {"MISS", "HIT"}) EXPECT_EQ(get("/page/new").outcome(), outcome);
}

TEST_F(SlowDownloads, SlowHitsOnStoredFilesCountTowardsTheShareToo) {
  start_with_popular_pages(false);
  std::vector<Wire> readers;
  for (int i = 0; i < 12; ++i) {
    get(concat("/file/", i));
    readers.push_back(ask(concat("/file/", i)));
    readers.back().read_head();
    await_figure("flights", 0);
  }
  expect_pages_kept();
}

TEST_F(SlowDownloads, QuickOnesDisplaceEachOtherAndNoPopularPage) {
  start_with_popular_pages(false);
  for (int i = 0; i < 20; ++i) get(concat("/file/", i));
  expect_pages_kept();
}

using UploadsThroughAProxy = ProxyTest;

TEST_F(UploadsThroughAProxy, OneVisitorsStalledOnesDoNotHoldUpAnothers) {
  uses_http2 = false;
  origin.handle([](Render& render) { render.reply(200, {}, concat(render.body().size())); });
  start("ttl: 60s", "cache: {max_memory: 8MiB}\ntrusted_proxies: [127.0.0.1]");
  for (const char* header : {"X-Forwarded-For: ", "X-Real-IP: "}) {
    const auto post_as = [&](const char* visitor) {
      Wire upload =
          ask("/", {concat(header, visitor), "Content-Length: 60000", "Expect: 100-continue"}, "POST");
      EXPECT_EQ(upload.read_head().status(), 100);
      return upload;
    };
    std::vector<Wire> stalled;
    while (stalled.size() < 30) stalled.push_back(post_as("192.0.2.1"));
    Wire other = post_as("192.0.2.2");
    other.send(patterned(60'000));
    EXPECT_EQ(other.response().body, "60000");
  }
}

using Eviction = ProxyTest;

TEST_F(Eviction, FillsOfTwentyTimesTheCacheAreAllStoredAndTheBudgetHolds) {
  origin.handle([](Render& render) { render.reply(200, {}, patterned(100'000)); });
  start("ttl: 1h", "cache: {max_memory: 2MiB}");
  for (int round = 0; round < 100; ++round) {
    std::vector<Wire> clients;
    while (clients.size() < 4) clients.push_back(ask(concat('/', round, '/', clients.size())));
    for (const Message& answer : responses(clients))
      ASSERT_THAT(answer.header("Cache-Status"), HasSubstr("stored"));
    ASSERT_LE(figure("memory_bytes"), (2 << 20) + 4 * 110'000);
  }
  EXPECT_TRUE(eventually([&] { return figure("memory_bytes") <= 2 << 20; }));
  EXPECT_TRUE(eventually([&] { return figure("evictions_total") + figure("entries") == 400; }));
}

}  // namespace herdless::test
