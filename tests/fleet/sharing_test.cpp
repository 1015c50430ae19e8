#include "fleet/fleet_fixture.hpp"
#include "support/certificate.hpp"

namespace herdless::test {

TEST_F(Fleet, AHerdSpreadOverEightNodesIsOneRenderAndANewNodeCausesNone) {
  origin.serve_pages({"Age: 100"});
  origin.gate.close();
  std::vector<Wire> herd;
  for (int i = 0; i < 8; ++i) {
    const Member& node = join();
    for (int client = 0; client < 100; ++client) herd.push_back(node.ask());
    node.await("waiters", 100);
    if (i > 0) node.await("fleet_waits_total", 1);
    await_renders(1);
  }
  origin.gate.open();
  for (Wire& client : herd) ASSERT_EQ(client.response().body, "render 1");
  const Message joined = join().get();
  EXPECT_EQ(joined.outcome(), "HIT");
  EXPECT_GE(std::stoi(joined.header("Age")), 100);
  EXPECT_EQ(origin.renders(), 1U);

  redis->signal(SIGSTOP);
  EXPECT_EQ(members.back().get().outcome(), "HIT");
  EXPECT_EQ(members.back().figure("fleet_up"), 1) << "a local hit does not ask Redis";
}

TEST_F(Fleet, VariantsAndLargeBodiesAreShared) {
  origin.handle([](Render& render) {
    render.reply(200, {"Vary: Accept-Language"},
                 render.request.header("Accept-Language") + patterned(5'000'000));
  });
  const Member& first = join();
  const Member& second = join();
  for (const char* language : {"de", "fr"}) first.get("/a{b}", {concat("Accept-Language: ", language)});
  first.await("fleet_published_total", 2);
  for (const char* language : {"fr", "de", "en"}) {
    EXPECT_TRUE(second.get("/a{b}", {concat("Accept-Language: ", language)}).body ==
                language + patterned(5'000'000));
  }
  EXPECT_EQ(origin.renders(), 3U);
}

TEST_F(Fleet, AnUnshareableAnswerIsNeverWrittenAndReleasesTheOthersToFetchInParallel) {
  origin.serve_pages({"Set-Cookie: id=secret"});
  origin.gate.close();
  std::vector<Wire> clients;
  for (int i = 0; i < 3; ++i) {
    clients.push_back(join().ask());
    i == 0 ? await_renders(1) : members.back().await("fleet_waits_total", 1);
  }
  origin.gate.admit(1);
  await_renders(3);
  origin.gate.open();
  std::set<std::string> bodies;
  for (Wire& client : clients) bodies.insert(client.response().body);
  EXPECT_EQ(bodies.size(), 3U);
  members[0].get("/me", {"Cookie: id=secret"});
  EXPECT_THAT(redis_cli({"KEYS", "*}"}), testing::Not(HasSubstr("site.test")));
}

TEST_F(Fleet, AFailedRenderFailsOnceForEveryNode) {
  origin.handle([](Render& render) { render.reply(500, {}, ""); });
  origin.gate.close();
  Wire first = join().ask();
  await_renders(1);
  Wire second = join().ask();
  members[1].await("fleet_waits_total", 1);
  EXPECT_EQ(join("on_busy: reject").get().status(), 503);
  origin.gate.open();
  EXPECT_EQ(second.response().status(), 500);
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Fleet, AStaleRefreshAndWarmingTakeTheSameLease) {
  join().get();
  members[0].await("fleet_published_total", 1);
  join().get();
  origin.gate.close();
  members[0].post("/purge", R"({"all": true, "soft": true})");
  for (const Member& node : members) ASSERT_TRUE(eventually([&] { return node.get().outcome() == "STALE"; }));
  join("", "", "warm: ['http://site.test/']").await("flights", 1);
  origin.gate.open();
  for (const Member& node : members) EXPECT_TRUE(eventually([&] { return node.get().body == "render 2"; }));
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Fleet, AnEntryThatIsUnreadableOrFromOtherRulesIsAMiss) {
  const std::string key = "herdless:{http://site.test/}";
  origin.serve_pages({"Cache-Control: public, max-age=3600"});
  join().get();
  for (const Lines& damage : {Lines{"HSET", key, "record:", "\x02 from a later release"},
                              Lines{"SET", key, "text"}, Lines{"HSET", key, "id:", "x"}}) {
    members.back().await("fleet_published_total", 1);
    redis_cli(damage);
    EXPECT_EQ(join().get().outcome(), "MISS");
  }
  EXPECT_EQ(join("cookies: {session: []}").get().outcome(), "MISS");
  EXPECT_EQ(join("cookies: {session: []}", "prefix: other").get().outcome(), "MISS");
}

TEST_F(Fleet, APurgeReachesEveryNodeAndTheSharedCopy) {
  origin.serve_pages({"Cache-Tag: news"});
  const Member& first = join();
  const Member& second = join();
  for (const char* order :
       {R"({"url": "http://site.test/"})", R"({"prefix": "http://site.test"})", R"({"tag": "news"})", ""}) {
    const size_t before = origin.renders();
    second.get();
    EXPECT_EQ(first.get().body, concat("render ", before + 1));
    *order != 0 ? first.purge_everywhere(order) : void(first.ask("/", {}, "POST").response());
    second.await("entries", 0);
  }
  EXPECT_EQ(join().get().outcome(), "MISS");
}

TEST_F(Fleet, APurgeBeatsARenderUnderWayOnAnotherNode) {
  origin.gate.close();
  const Member& holder = join();
  const Member& other = join();
  Wire before = holder.ask();
  await_renders(1);
  holder.process.signal(SIGSTOP);  // so that it may publish before it hears of the purge
  other.post("/purge", R"({"url": "http://site.test/"})");
  Wire after = other.ask();
  origin.gate.open();
  holder.process.signal(SIGCONT);
  EXPECT_EQ(before.response().body, "render 1");
  EXPECT_EQ(after.response().body, "render 2");
  EXPECT_TRUE(eventually([&] { return holder.get().body == "render 2"; }));
}

TEST_F(Fleet, NobodyWaitsForARenderThatAPurgeHasBeaten) {
  origin.handle([&](Render& render) {
    if (render.number == 1) origin.body_gate.pass();
    render.page();
  });
  origin.body_gate.close();
  const Wire before = join().ask();
  await_renders(1);
  join().post("/purge", R"({"all": true})");
  EXPECT_EQ(members[1].get().body, "render 2");
}

TEST_F(Fleet, TlsWithAClientCertificateTheManualsUserAndADatabaseWorkAndThePasswordIsNeverLogged) {
  const Certificate certificate("IP:127.0.0.1");
  const std::string manual = read_file(HERDLESS_SOURCE_DIR "/docs/fleet.md");
  Lines options{"--port",
                "0",
                "--tls-port",
                port,
                "--tls-cert-file",
                certificate.cert,
                "--tls-key-file",
                certificate.key,
                "--tls-ca-cert-file",
                certificate.cert,
                "--user",
                "app",
                "on",
                ">sesame"};
  const std::string_view start = "ACL SETUSER herdless on >PASSWORD ";
  for (auto rules = http::before(std::string_view(manual).substr(manual.find(start) + start.size()), '\n');
       !rules.empty();)
    options.emplace_back(http::take_until(rules, ' '));
  start_redis(options);
  const auto url = [&](const char* password) {
    return concat("url: 'rediss://app:", password, "@127.0.0.1:", port, "/3', ");
  };
  const std::string authority = "ca_file: " + certificate.cert;
  const std::string trust =
      concat(authority, ", cert: ", certificate.cert, ", key: ", certificate.key, ", max_concurrency: 4");
  origin.handle([](Render& render) { render.reply(200, {}, patterned(300'000)); });
  join("", url("sesame") + trust).get();
  members[0].await("fleet_published_total", 1);
  EXPECT_TRUE(join("", url("sesame") + trust).get().body == patterned(300'000));
  EXPECT_EQ(origin.renders(), 1U);
  members[0].purge_everywhere(R"({"all": true})");
  members[1].await("entries", 0);
  for (const Member& node : members) EXPECT_THAT(node.process.errors(), testing::Not(HasSubstr("NOPERM")));
  for (const auto& [settings, cause] :
       {std::pair(url("sesame"), "certificate"), std::pair(url("sesame") + authority, "fleet.cert"),
        std::pair(url("sesame2") + trust, "password was refused")}) {
    const Member& refused = join("", settings);
    EXPECT_TRUE(
        eventually([&, text = cause] { return refused.process.errors().find(text) != std::string::npos; }));
    EXPECT_EQ(refused.get().status(), 200);
  }
  for (const Member& node : members) EXPECT_THAT(node.process.errors(), testing::Not(HasSubstr("sesame")));
}

TEST_F(Fleet, AfterOneClientsRefusalTheOtherNodesRegroup) {
  origin.handle(
      [](Render& render) { render.request.has("User-Agent") ? render.reply(429, {}, "") : render.page(); });
  origin.gate.close();
  Wire bot = join().ask("/", {"User-Agent: bot"});
  await_renders(1);
  std::vector<Wire> visitors;
  while (visitors.size() < 3) {
    visitors.push_back(join().ask());
    members.back().await("fleet_waits_total", 1);
  }
  origin.gate.open();
  EXPECT_EQ(bot.response().status(), 429);
  for (Wire& visitor : visitors) EXPECT_EQ(visitor.response().body, "render 2");
}

TEST_F(Fleet, TheMaintenancePageReachesTheWaitersOfEveryNode) {
  origin.handle([](Render& render) { render.reply(503, {"Retry-After: 3600"}, "back soon"); });
  origin.gate.close();
  Wire first = join().ask();
  await_renders(1);
  Wire second = join().ask();
  members[1].await("fleet_waits_total", 1);
  origin.gate.open();
  const Message answer = second.response();
  EXPECT_EQ(answer.body, "back soon");
  EXPECT_EQ(answer.header("Retry-After"), "3600");
  EXPECT_EQ(origin.renders(), 1U);
}

TEST_F(Fleet, APageThatRelease010SharedUnderALoadBalancersHeaderIsAHit) {
  const std::string trust = "trusted_proxies: [127.0.0.1]";
  join("", "", trust).get();
  members[0].await("fleet_published_total", 1);
  const char* script =
      "for _, name in ipairs({'id:', 'at:', 'stamp:', 'record:'}) do "
      "redis.call('HSET', KEYS[1], name .. ARGV[1], redis.call('HGET', KEYS[1], name)) "
      "redis.call('HDEL', KEYS[1], name) end";
  redis_cli({"EVAL", script, "1", "herdless:{http://site.test/}", "x-forwarded-port: 80\n"});
  EXPECT_EQ(join("", "", trust).get("/", {"X-Forwarded-Port: 80"}).outcome(), "HIT");
}

TEST_F(Fleet, NodesShareThePageForAFixedHeaderAndNoSecretReachesRedis) {
  origin.handle([](Render& render) {
    if (!render.request.has("Authorization")) return render.page();
    render.page({"Cache-Control: public, max-age=60"});
  });
  const Member& first = join();
  const Member& second = join();
  first.get("/", {"X-Origin-Secret: open-sesame"});
  first.await("fleet_published_total", 1);
  EXPECT_EQ(second.get("/", {"X-Origin-Secret: open-sesame"}).body, "render 1");
  EXPECT_EQ(second.get("/", {"X-Origin-Secret: another"}).body, "render 2");
  EXPECT_EQ(second.get("/").body, "render 3");
  second.await("fleet_published_total", 2);
  EXPECT_THAT(redis_cli({"HGETALL", "herdless:{http://site.test/}"}), testing::Not(HasSubstr("open-sesame")));

  for (int i = 0; i < 300; ++i) second.get("/", {concat("X-Nonsense: ", i)});
  EXPECT_EQ(first.get("/").body, "render 3");

  first.get("/staging", {"Authorization: Basic YTpi"});
  first.post("/purge", R"({"url": "http://site.test/staging", "soft": true})");
  EXPECT_EQ(first.get("/staging", {"Authorization: Basic YTpi"}).outcome(), "MISS");
  EXPECT_EQ(redis_cli({"EXISTS", "herdless:{http://site.test/staging}"}), "0\n");
}

TEST_F(Fleet, AServerThatIsReachedByAddressMayProveAName) {
  const Certificate certificate("DNS:cache.test");
  start_redis({"--port", "0", "--tls-port", port, "--tls-cert-file", certificate.cert, "--tls-key-file",
               certificate.key, "--tls-auth-clients", "no"});
  const std::string settings = concat("url: 'rediss://127.0.0.1:", port, "', ca_file: ", certificate.cert);
  join("", settings + ", tls_name: cache.test").await("fleet_up", 1);
  for (const char* more : {"", ", tls_name: other.test"}) {
    const Member& refused = join("", settings + more);
    EXPECT_TRUE(
        eventually([&] { return refused.process.errors().find("fleet.tls_name") != std::string::npos; }));
  }
}

TEST_F(Fleet, AHeaderThatEveryVisitorHasIsSharedAfterAFloodAndRefreshedOnEveryNode) {
  const Member& first = join();
  const Member& second = join();
  for (int i = 0; i < 80; ++i) first.get("/", {concat("X-Nonsense: ", i)});
  const std::string page = first.get("/", {"X-Origin-Secret: fixed"}).body;
  first.await("fleet_published_total", 81);
  EXPECT_EQ(second.get("/", {"X-Origin-Secret: fixed"}).body, page);
  EXPECT_EQ(first.post("/refresh", R"({"url": "http://site.test/"})").status(), 200);
  EXPECT_NE(second.get("/", {"X-Origin-Secret: fixed"}).body, page);
}

TEST_F(Fleet, APagesHtmlAndItsJsonAreBothShared) {
  origin.handle([](Render& render) { render.page({"Content-Type: " + render.request.header("Accept")}); });
  const Member& first = join();
  int64_t published = 0;
  for (const char* accept : {"Accept: text/html", "Accept: application/json"}) {
    first.get("/", {accept});
    first.await("fleet_published_total", ++published);
  }
  const Member& second = join();
  EXPECT_EQ(second.get("/", {"Accept: application/json"}).body, "render 2");
  EXPECT_EQ(second.get("/", {"Accept: text/html"}).body, "render 1");
}

}  // namespace herdless::test
