#include <netinet/tcp.h>
#include <sys/prctl.h>

#include <cstdlib>

#include "support/proxy_test.hpp"

// The sanitizers need their own malloc.
#ifndef HERDLESS_SANITIZED

namespace {

std::atomic<bool> is_counting{false};
std::atomic<size_t> allocations_by_workers{0};

void count_allocation() {
  std::array<char, 16> thread{};
  if (is_counting && prctl(PR_GET_NAME, thread.data()) == 0 &&
      std::string_view(thread.data()) == "herdless-worker")
    ++allocations_by_workers;
}

// A buffer that is still growing, or a timer, spoils a round now and then. Whatever a hit takes spoils them
// all.
bool comes_to_allocate_nothing(const std::function<void(int)>& hit) {
  int clean_rounds = 0;
  for (int round = 0; round < 50 && clean_rounds < 5; ++round) {
    const size_t before = allocations_by_workers;
    for (int i = 0; i < 200; ++i) hit(i);
    clean_rounds += allocations_by_workers == before ? 1 : 0;
  }
  return clean_rounds == 5;
}

}  // namespace

// Operator new, coroutine frames, Asio and the C libraries all end up in these.
extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept {
  return count_allocation(), __libc_malloc(size);
}
void* calloc(size_t count, size_t size) noexcept {
  return count_allocation(), __libc_calloc(count, size);
}
void* realloc(void* block, size_t size) noexcept {
  return count_allocation(), __libc_realloc(block, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return count_allocation(), __libc_memalign(alignment, size);
}
}
#endif

namespace herdless::test {

class HitPath : public ProxyTest {
 protected:
#ifndef HERDLESS_SANITIZED
  ~HitPath() override {
    is_counting = false;
  }
#endif

  // Enough hits for the worker to hold the entry itself.
  void make_hot(const Lines& headers = {}) {
    Wire client = connect();
    for (int i = 0; i < 100; ++i) client.send(request_text("/", headers)), client.response();
  }
};

#ifndef HERDLESS_SANITIZED
TEST_F(HitPath, AHitAllocatesNothing) {
  uses_http2 = false;
  origin.handle([](Render& render) {
    render.reply(200, {"Content-Type: text/html", "Vary: Accept-Language"}, std::string(2000, 'x'));
  });
  start(
      "ttl: 60s, browser_ttl: 5m, split_mobile: true, query: {sort: true, keep: [a, b]},"
      "headers: {key: [X-Edition], request: {remove: [X-Debug]},"
      "response: {set: {X-Frame-Options: DENY}, remove: [X-Powered-*]}}",
      "workers: 1\ntrusted_proxies: [127.0.0.1]\nroutes: [{host: '*.a-long-name.test', path: /a/*}]\n"
      "log: {access: " +
          dir.path("log") + '}');
  is_counting = true;
  Wire client = connect();
  const auto hit = [&](int page) {
    client.send(request_text(concat("/a/caf%C3%A9-and-a-long-path/", page, "?utm_source=news&b=1&a=2"),
                             {"Host: www.a-long-name.test", "Accept-Encoding: gzip, br",
                              "Accept-Language: en-GB,en;q=0.9,de;q=0.8", "Cookie: _ga=GA1.1.123",
                              "X-Forwarded-For: 198.51.100.200", "X-Forwarded-Host: www.a-long-name.test"}));
    return client.response().outcome();
  };
  for (int page = 0; page < 10; ++page) hit(page);
  await_figure("compressions_total", 10);
  EXPECT_GT(allocations_by_workers, 100U) << "those of the misses must be seen";
  EXPECT_TRUE(comes_to_allocate_nothing([&](int i) { ASSERT_EQ(hit(i % 2 == 0 ? 0 : i / 2 % 10), "HIT"); }));
}

TEST_F(HitPath, NorDoesOneWithAConditionARangeOrKeyCookies) {
  uses_http2 = false;
  const std::string date = "Sun, 06 Nov 1994 08:49:37 GMT";
  const std::string tag = "\"a-tag-that-is-too-long-for-a-short-string";
  origin.handle([=](Render& render) {
    render.reply(200,
                 {"Content-Type: text/html; charset=utf-8", "ETag: " + tag + '"', "Last-Modified: " + date},
                 std::string(2000, 'x'));
  });
  start("ttl: 60s, cookies: {key: [language, currency]}", "workers: 1");
  const std::string cookies = "Cookie: language=pt-BR; _ga=GA1.1.123; currency=BRL";
  get("/", {cookies, "Accept-Encoding: gzip, br"});
  await_figure("compressions_total", 1);
  is_counting = true;
  Wire client = connect();
  const std::map<std::string, int> statuses{{"Accept: */*", 200},
                                            {"If-None-Match: " + tag + '"', 304},
                                            {"If-None-Match: " + tag + "-herdless-br\"", 304},
                                            {"If-None-Match: " + tag + "-herdless-live\"", 304},
                                            {"If-None-Match: \"another\"", 200},
                                            {"If-Modified-Since: " + date, 304},
                                            {"Range: bytes=1000-1499", 206},
                                            {"Range: bytes=1000-\r\nIf-Range: " + tag + '"', 206}};
  for (const auto& each : statuses) {
    EXPECT_TRUE(comes_to_allocate_nothing([&](int) {
      client.send(request_text("/", {cookies, "Accept-Encoding: gzip, br", each.first}));
      ASSERT_EQ(client.response().status(), each.second);
    })) << each.first;
  }
  EXPECT_EQ(origin.renders(), 1U);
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
