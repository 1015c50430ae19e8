#include "support/proxy_test.hpp"
#include "support/samples.hpp"

namespace herdless::test {

class Refusing : public ProxyTest {
 protected:
  void start_refusing_bots(int status, const std::string& route = "ttl: 60s", const Lines& headers = {}) {
    origin.handle([status, headers](Render& render) {
      const bool is_bot = render.request.header("User-Agent").starts_with("bot") ||
                          render.request.header("X-Forwarded-For").starts_with("203.0.113.9,");
      is_bot ? render.reply(status, headers, "go away") : render.page();
    });
    start(route, "trusted_proxies: [127.0.0.1]");
  }

  static Lines from(const std::string& agent, size_t client) {
    return {"User-Agent: " + agent, concat("X-Forwarded-For: 203.0.113.", client)};
  }
};

TEST_F(Refusing, ABotsRefusalsNeverReachABrowserHoweverItVaries) {
  for (const int status : {400, 401, 403, 408, 429, 451}) {
    for (const Lines& headers : {Lines(), Lines{"Cache-Control: public, max-age=60"}}) {
      start_refusing_bots(status, "ttl: 60s", headers);
      for (size_t i = 0; i < 12; ++i) {
        EXPECT_EQ(get("/same", from("bot", 1)).status(), status);
        EXPECT_EQ(get("/spread", from("bot", 10 + i)).status(), status);
        EXPECT_EQ(get("/disguised", from(concat("agent ", i), 9)).status(), status);
      }
      for (const char* path : {"/same", "/spread", "/disguised"})
        EXPECT_EQ(get(path, from("browser", 1)).status(), 200) << status << path;
    }
  }
}

TEST_F(Refusing, ARefreshThatABotSetOffRemovesNoCopyAndHoldsUpNoOther) {
  for (const int status : {403, 429}) {
    start_refusing_bots(status, "ttl: 60s, stale_while_revalidate: 1h");
    const std::string old = get("/", from("browser", 1)).body;
    advance(61s);
    for (size_t i = 0; i < 6; ++i) {
      get("/", from("bot", 10 + i));
      await_figure("flights", 0);
    }
    EXPECT_EQ(get("/", from("browser", 1)).body, old);
    await_figure("flights", 0);
    EXPECT_EQ(get("/", from("browser", 1)).outcome(), "HIT");
  }
}

TEST_F(Refusing, WaitersRegroupBehindAnotherLeader) {
  for (const int status : {403, 429}) {
    start_refusing_bots(status, "ttl: 60s", {"Cache-Control: max-age=60"});
    const size_t before = origin.renders();
    origin.gate.close();
    auto bot = park(1, "/", from("bot", 1));
    auto browsers = park(50, "/", from("browser", 2));
    origin.gate.open();
    EXPECT_EQ(bot[0].response().body, "go away");
    EXPECT_EQ(bodies(responses(browsers)), (Tally{{concat("render ", before + 2), 50}}));
    EXPECT_EQ(origin.renders(), before + 2);
  }
}

TEST_F(Refusing, AfterAFewBotsBrowsersStillShareOneTry) {
  for (const int status : {403, 429}) {
    start_refusing_bots(status);
    for (size_t i = 0; i < 12; ++i) get("/", from(concat("bot ", i % 3), 10 + i % 3));
    const size_t before = origin.renders();
    origin.gate.close();
    auto herd = park(10, "/", from("browser", 1));
    origin.gate.open();
    for (const Message& answer : responses(herd)) EXPECT_EQ(answer.status(), 200);
    EXPECT_EQ(origin.renders(), before + 1);
  }
}

TEST_F(Refusing, ARefusalOfEveryoneServesNobodyInSeries) {
  for (const int status : {403, 429}) {
    start_refusing_bots(status);
    const size_t before = origin.renders();
    origin.gate.close();
    std::vector<Wire> herd;
    while (herd.size() < 30) herd.push_back(ask("/", from(concat("bot ", herd.size()), 10 + herd.size())));
    await_figure("waiters", 30);
    for (size_t round = 1; round <= 3; ++round) {
      ASSERT_TRUE(eventually([&] { return origin.renders() == before + round; }));
      await_held(1);
      origin.gate.admit(1);
    }
    if (status == 403) await_held(27);
    origin.gate.open();
    for (const Message& answer : responses(herd)) EXPECT_EQ(answer.status(), status);
    EXPECT_EQ(origin.renders() - before, status == 403 ? 30U : 3U);
  }
}

TEST_F(Refusing, ARefusalOfSeveralAgentsOrOfHerdlessItselfRemovesTheCopy) {
  for (const bool is_own : {false, true}) {
    origin.serve_pages({});
    start("ttl: 60s, stale_while_revalidate: 1h");
    get();
    advance(61s);
    origin.handle([](Render& render) { render.reply(403, {}, ""); });
    if (is_own) admin_post("/refresh", R"({"url": "http://site.test/"})");
    for (int i = 0; i < 3 && !is_own; ++i) {
      EXPECT_EQ(get("/", {concat("User-Agent: ", i)}).outcome(), "STALE");
      await_figure("flights", 0);
    }
    EXPECT_EQ(figure("entries"), 0);
    EXPECT_EQ(get().status(), 403);
  }
}

TEST_F(Refusing, ARefusalWithALifetimeIsKeptForItsAskerUntilItProvesToBeEveryones) {
  start_refusing_bots(403, "ttl: 60s", {"Cache-Control: max-age=60"});
  for (size_t i = 0; i < 3; ++i) {
    for (const char* outcome : {"MISS", "HIT"})
      EXPECT_EQ(get("/", from(concat("bot ", i), i)).outcome(), outcome);
  }
  EXPECT_EQ(get("/", from("bot 4", 4)).outcome(), "HIT");
}

TEST(Clients, AClientIsTheNearestHopThatIsNoTrustedProxy) {
  const proxy::TrustedProxies proxies({*net::Network::parse("10.0.0.0/8")});
  for (const auto& [lines, client] : std::vector<std::pair<Lines, std::string>>{
           {{"X-Forwarded-For: 192.0.2.1"}, "192.0.2.1"},
           {{"X-Forwarded-For: 198.51.100.1, 192.0.2.1:4711, 10.0.0.2, 10.0.0.1"}, "192.0.2.1"},
           {{"X-Forwarded-For: 2001:db8:1:2:3:4:5:6, 10.0.0.1"}, "2001:db8:1:2::/64"},
           {{"X-Forwarded-For: ::ffff:192.0.2.1, 10.0.0.1"}, "192.0.2.1"},
           {{"Forwarded: for=\"[2001:db8::1]:80\"", "X-Forwarded-For: 10.0.0.1"}, "2001:db8::/64"},
           {{"X-Real-IP: 192.0.2.1", "X-Forwarded-For: 10.0.0.1"}, "192.0.2.1"},
           {{"X-Forwarded-For: 10.0.0.2, 10.0.0.1"}, "10.0.0.2"}}) {
    EXPECT_EQ(proxies.client_of(fields_of(lines)), client);
  }
}

}  // namespace herdless::test
