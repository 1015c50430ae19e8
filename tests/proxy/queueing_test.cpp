#include "support/proxy_test.hpp"

namespace herdless::test {

class Queueing : public ProxyTest {
 protected:
  void start_with(const std::string& limits, const std::string& route = "ttl: 60s") {
    start(route, "origin: {url: 'ORIGIN', " + limits + "}\nroutes: [{path: /live*, cache: false}]");
  }
};

TEST_F(Queueing, FiveHundredDifferentPagesAreNeverMoreThanEightAtTheOrigin) {
  std::atomic<int> rendering{0};
  origin.handle([&](Render& render) {
    EXPECT_LE(++rendering, 8);
    origin.body_gate.pass();
    --rendering;
    render.page();
  });
  origin.body_gate.close();
  start_with("max_concurrency: 8");
  std::vector<Wire> clients;
  while (clients.size() < 500)
    clients.push_back(ask(concat(clients.size() % 5 == 0 ? "/live" : "/", clients.size())));
  ASSERT_TRUE(eventually([&] { return figure("queued") + figure("rendering") == 500; }));
  EXPECT_GE(figure("rendering"), 7) << "one is kept until these families have shown how long they take";
  EXPECT_LE(origin.connections(), 8U);
  origin.body_gate.open();
  EXPECT_EQ(outcomes(responses(clients)), (Tally{{"200 MISS", 400}, {"200 BYPASS", 100}}));
  origin.forget();
}

TEST_F(Queueing, TheFlightWithMostWaitersGoesFirstAndOneThatNobodyWantsIsDropped) {
  start_with("max_concurrency: 1");
  origin.gate.close();
  auto first = park(1, "/first");
  await_held(1);
  auto quiet = park(1, "/quiet");
  auto deserted = park(9, "/deserted");
  Wire deserted_pass = ask("/live");
  auto busy = park(5, "/busy");
  await_figure("queued", 4);
  deserted.clear();
  deserted_pass.close();
  await_figure("queued", 2);
  origin.gate.open();
  quiet[0].response();
  EXPECT_EQ(origin.request(2).target(), "/busy");
  EXPECT_EQ(origin.renders(), 3U);
}

TEST_F(Queueing, AFullQueueAnswersWithAStaleCopyOr503) {
  start_with("max_concurrency: 1, max_queue: 1");
  get("/old");
  get("/b");
  advance(61s);
  origin.gate.close();
  auto running = park(1, "/a");
  auto queued = park(1, "/b");
  EXPECT_EQ(get("/old").outcome(), "STALE-ERROR");
  for (const char* path : {"/new", "/live"}) {
    const Message refusal = get(path);
    EXPECT_EQ(refusal.status(), 503);
    EXPECT_TRUE(refusal.has("Retry-After"));
    EXPECT_EQ(refusal.header("Cache-Status"), "herdless; detail=queue-full");
  }
  EXPECT_THAT(log(), HasSubstr("origin.max_queue"));
}

TEST_F(Queueing, TimeInTheQueueIsNoPartOfDelta) {
  start_with("max_concurrency: 1");
  origin.gate.close();
  auto running = park(1, "/a");
  auto queued = park(1, "/b");
  advance(9s);
  origin.gate.open();
  queued[0].response();
  EXPECT_THAT(admin_get("/entry?url=http://site.test/b").body, HasSubstr("\"delta_seconds\":0.0"));
}

TEST_F(Queueing, StreamsSlowReadersAndUnfinishedFormsHoldNoSlot) {
  origin.handle([](Render& render) {
    if (render.request.target() == "/events")
      return void(render.wire.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"));
    render.reply(200, {}, render.request.target() == "/live-large" ? patterned(20'000'000) : "");
  });
  start_with("max_concurrency: 1");
  Wire listener = ask("/events");
  listener.read_head();
  Wire slow_reader = ask("/live-large");
  slow_reader.read_head();
  Wire slow_writer = ask("/", {"Content-Length: 100", "Expect: 100-continue"}, "POST");
  slow_writer.response();
  EXPECT_EQ(get().status(), 200);
}

TEST_F(Queueing, AReplicaThatIsGoneCostsNoRequestAndIsProbedBackIn) {
  std::optional<TestOrigin> other(std::in_place);
  const net::Address address = other->address();
  start("cache: false", "origin: ['ORIGIN', '" + other->url() + "']");
  for (int i = 0; i < 4; ++i) get();
  EXPECT_EQ(other->renders(), 2U);
  other.reset();
  for (int i = 0; i < 10; ++i) EXPECT_EQ(ask("/", {}, "POST").response().status(), 200);
  EXPECT_THAT(admin_get("/metrics").body, HasSubstr(concat("replica=\"http://", address.text(), "\"} 0\n")));

  other.emplace("127.0.0.1", address.port());
  advance(1s);
  for (int i = 0; i < 4; ++i) get();
  EXPECT_EQ(other->renders(), 2U);
}

TEST_F(Queueing, WithEveryReplicaDownClientsGetStaleCopiesOrAQuick503) {
  std::optional<TestOrigin> only(std::in_place);
  start("ttl: 60s", "origin: " + only->url());
  get("/old");
  advance(61s);
  only.reset();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(get(concat('/', i)).status(), 502);
  EXPECT_EQ(get("/old").outcome(), "STALE-ERROR");
  const Message refusal = get("/new");
  EXPECT_EQ(refusal.status(), 503);
  EXPECT_EQ(refusal.header("Cache-Status"), "herdless; detail=origin-down");
}

TEST_F(Queueing, AReplicaThatOnlyAnswers500IsTakenOutOnEveryRouteThatListsIt) {
  TestOrigin broken;
  broken.handle([](Render& render) { render.reply(500, {}, ""); });
  start("cache: false", concat("origin: ['ORIGIN', '", broken.url(), "']\nroutes: [{path: /1, origin: ['",
                               broken.url(), "', 'ORIGIN']}]"));
  for (int i = 0; i < 40; ++i) get(concat('/', i / 20));
  EXPECT_EQ(broken.renders(), 3U);
}

TEST_F(Queueing, AVisitorGoesAheadOfACrawlerWhichIsShedAndNamed) {
  start("ttl: 60s",
        "origin: {url: 'ORIGIN', max_concurrency: 1, max_queue: 50}\ntrusted_proxies: [127.0.0.1]");
  origin.gate.close();
  std::vector<Wire> crawler;
  while (crawler.size() < 51)
    crawler.push_back(
        std::move(park(1, concat("/page/", 100 + crawler.size()), {"X-Forwarded-For: 192.0.2.1"})[0]));
  advance(1s);
  Wire visitor = ask("/page/1", {"X-Forwarded-For: 192.0.2.2"});
  const auto greediest = [&] {
    return admin::Json::parse(admin_get("/stats").body)["origins"][0]["greediest_clients"][0];
  };
  ASSERT_TRUE(eventually([&] { return greediest()["shed"] == 1; }));
  EXPECT_EQ(greediest()["name"], "192.0.2.1");
  origin.gate.admit(2);
  EXPECT_EQ(visitor.response().body, "render 2");

  await_figure("queued", 48);
  advance(59s);
  await_figure("queued", 0);
  origin.gate.open();
  const auto answers = responses(crawler);
  EXPECT_EQ(outcomes(answers), (Tally{{"200 MISS", 2}, {"503 REJECTED", 49}}));
  for (const Message& answer : answers) EXPECT_EQ(answer.has("Retry-After"), answer.status() == 503);
}

TEST_F(Queueing, LongPollsLeaveRoomForALoginAndTakeNoSlotWhereTheRouteSaysSo) {
  origin.handle([&](Render& render) {
    if (render.request.target() != "/login") origin.body_gate.pass();
    render.page();
  });
  for (const bool is_declared : {false, true}) {
    start("ttl: 60s", concat("routes: [{path: /poll, long_poll: ", is_declared ? "true" : "false", "}]"));
    origin.body_gate.close();
    std::vector<Wire> polls;
    while (polls.size() < 100) polls.push_back(ask("/poll", is_declared ? Lines() : Lines{"Cookie: id=a"}));
    ASSERT_TRUE(eventually([&] { return origin.body_gate.waiting() == (is_declared ? 100 : 56); }));
    for (int i = 0; i < 100; ++i) ASSERT_EQ(ask("/login", {}, "POST").response().status(), 200);
    await_figure("rendering", is_declared ? 0 : 56);
    origin.body_gate.open();
    responses(polls);
  }
}

TEST_F(Queueing, ARouteHasNoMoreAtTheOriginThanItsOwnLimit) {
  start("ttl: 60s", "routes: [{path: /export/*, max_concurrency: 2}]");
  origin.gate.close();
  std::vector<Wire> clients;
  while (clients.size() < 10) clients.push_back(ask(concat("/export/", clients.size())));
  await_figure("queued", 8);
  clients.push_back(ask("/"));
  await_held(3);
  origin.gate.open();
  EXPECT_EQ(outcomes(responses(clients)), (Tally{{"200 MISS", 11}}));
}

}  // namespace herdless::test
