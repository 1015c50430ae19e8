#include <netinet/tcp.h>

#include <cstdlib>

#include "support/proxy_test.hpp"

// The sanitizers need their own operator new.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
#define HERDLESS_COUNTS_ALLOCATIONS
namespace {
thread_local bool is_test_thread = false;
std::atomic<size_t> allocations_elsewhere{0};
}  // namespace

void* operator new(size_t size) {
  if (!is_test_thread) ++allocations_elsewhere;
  void* block = std::malloc(size);
  return block != nullptr ? block : throw std::bad_alloc();
}
void operator delete(void* block) noexcept {
  std::free(block);
}
void operator delete(void* block, size_t) noexcept {
  std::free(block);
}
#endif

namespace herdless::test {

class HitPath : public ProxyTest {
 protected:
  // Enough hits for the worker to hold the entry itself.
  void make_hot(const Lines& headers = {}) {
    Wire client = connect();
    for (int i = 0; i < 100; ++i) client.send(request_text("/", headers)), client.response();
  }
};

#ifdef HERDLESS_COUNTS_ALLOCATIONS
TEST_F(HitPath, AHitAllocatesNothing) {
  origin.handle([](Render& render) {
    render.reply(200, {"Content-Type: text/html", "Vary: Accept-Language"}, std::string(2000, 'x'));
  });
  start("ttl: 60s",
        "workers: 1\ntrusted_proxies: [127.0.0.1]\nroutes: [{host: '*.a-long-name.test', path: /a/*}]\n"
        "log: {access: " +
            dir.path("log") + '}');
  is_test_thread = true;
  Wire client = connect();
  const auto hit = [&](int page) {
    client.send(request_text(concat("/a/caf%C3%A9-and-a-long-path/", page, "?utm_source=news"),
                             {"Host: www.a-long-name.test", "Accept-Encoding: gzip, br",
                              "Accept-Language: en-GB,en;q=0.9,de;q=0.8", "Cookie: _ga=GA1.1.123",
                              "X-Forwarded-For: 198.51.100.200", "X-Forwarded-Host: www.a-long-name.test"}));
    return client.response().outcome();
  };
  for (int page = 0; page < 100; ++page) hit(page);
  await_figure("compressions_total", 100);
  const size_t before = allocations_elsewhere;
  for (int i = 0; i < 2000; ++i) ASSERT_EQ(hit(i % 2 == 0 ? 0 : i / 2 % 100), "HIT");
  // Buffers that are still growing, and housekeeping, take a few.
  EXPECT_LT(allocations_elsewhere - before, 400U);
}
#endif

TEST_F(HitPath, AHotPageIsGoneAsSoonAsItIsPurgedOrExpires) {
  start("ttl: 60s", "workers: 1");
  make_hot();
  admin_post("/purge", R"({"url": "http://site.test/"})");
  EXPECT_EQ(get().body, "render 2");
  make_hot();
  advance(61s);
  EXPECT_EQ(get().body, "render 3");
  make_hot();
  admin_post("/purge", R"({"all": true})");
  await_figure("memory_bytes", 0);
}

TEST_F(HitPath, AHotPageGoesToNoUserAndToNoOtherVariant) {
  origin.serve_pages({"Vary: Accept-Language"});
  start("ttl: 60s", "workers: 1");
  make_hot({"Accept-Language: de"});
  EXPECT_EQ(get("/", {"Accept-Language: de", "Cookie: session=alice"}).body, "render 2");
  EXPECT_EQ(get("/", {"Accept-Language: fr"}).body, "render 3");
  make_hot({"Accept-Language: de"});
  reload("ttl: 60s, cookies: {key: [lang]}", "workers: 1");
  EXPECT_EQ(get("/", {"Accept-Language: de"}).body, "render 4");
}

TEST_F(HitPath, AClientThatClosesItsSideWithItsRequestIsAnsweredAndClosed) {
  start("ttl: 60s", "workers: 1");
  get();
  for (int i = 0; i < 20; ++i) {
    Wire client = connect();
    // Corked, the request and the end of the input arrive as one event.
    const int on = 1;
    setsockopt(client.descriptor(), IPPROTO_TCP, TCP_CORK, &on, sizeof(on));
    client.send(request_text("/"));
    client.finish_writing();
    EXPECT_EQ(client.response().outcome(), "HIT");
    ASSERT_TRUE(client.is_closed());
  }
}

}  // namespace herdless::test
