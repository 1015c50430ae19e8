#include "cache/flight/lookup.hpp"
#include "proxy/fetch/run.hpp"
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

}  // namespace herdless::test
