#include "fleet/fleet_fixture.hpp"

namespace herdless::test {

// What the nodes do as one: a limit for the origin, stale copies, and the admin API.
struct WholeFleet : Fleet {
  bool idle_nodes_hold(int one, int other) {
    const std::string parts = redis_cli({"HVALS", "herdless:{purges}:shares " + origin.url()});
    return parts.find(concat(one, " 0 ", one)) != std::string::npos &&
           parts.find(concat(other, " 0 ", other)) != std::string::npos;
  }
};

TEST_F(WholeFleet, TheOriginsLimitHoldsAcrossNodesFollowsDemandAndOutlivesANode) {
  for (int i = 0; i < 3; ++i) join("", "max_concurrency: 6");
  const auto rendering = [&](size_t node) { return members[node].figure("rendering"); };
  origin.gate.close();
  std::vector<Wire> clients;
  const auto crowd = [&](size_t node) {
    for (int i = 0; i < 60; ++i)
      clients.push_back(members[node].ask(concat("/", node, "/", std::string(i + 1, 'a'))));
  };
  crowd(0);
  // One slot is kept for a family that has yet to show itself.
  ASSERT_TRUE(eventually([&] { return rendering(0) >= 5; }));
  crowd(1), crowd(2);
  // One render ends for each round of reports, or the crowds would be gone before the shares had moved.
  const auto reported_at = [&](const char* rank) {
    const std::string reply =
        redis_cli({"ZRANGE", "herdless:{purges}:sharers " + origin.url(), rank, rank, "WITHSCORES"});
    return reply.substr(reply.find('\n') + 1);
  };
  std::string last_admitted_at;
  EXPECT_TRUE(eventually([&] {
    EXPECT_LE(origin.gate.waiting(), 6U);
    if (rendering(1) >= 2 && rendering(2) >= 2) return true;
    if (origin.gate.waiting() >= 5 && reported_at("0") > last_admitted_at) {
      origin.gate.admit(1);
      last_admitted_at = reported_at("-1");
    }
    return false;
  }));

  members[2].process.signal(SIGKILL);
  EXPECT_TRUE(eventually(
      [&] { return rendering(0) + rendering(1) >= 5 && members[0].stats()["nodes"].size() == 2; }));
  origin.gate.open();
  for (size_t i = 0; i < 120; ++i) EXPECT_EQ(clients[i].response().status(), 200);
}

TEST_F(WholeFleet, WithMoreBusyNodesThanSlotsEachGetsItsTurn) {
  for (int i = 0; i < 4; ++i) join("", "max_concurrency: 1");
  origin.gate.close();
  std::vector<Wire> clients;
  for (size_t node = 0; node < 4; ++node) {
    for (int i = 0; i < 13; ++i) clients.push_back(members[node].ask(concat("/", node, "/", i)));
  }
  const auto last_call_to_share = [&] {
    return redis_cli({"HGET", "herdless:{purges}:shares " + origin.url(), "called_at"});
  };
  std::set<char> served;
  for (size_t render = 1; render <= 12; ++render) {
    await_renders(render);
    served.insert(origin.last_request().target()[1]);
    if (served.size() == 4) break;
    const std::string before = last_call_to_share();
    EXPECT_TRUE(eventually([&] { return last_call_to_share() != before; }));
    origin.gate.admit(1);
  }
  EXPECT_EQ(served.size(), 4U);
  origin.gate.open();
}

TEST_F(WholeFleet, AFamilyThatHoldsItsSlotsCannotTakeTheFleetsLast) {
  origin.handle([this](Render& render) {
    if (render.request.target().starts_with("/slow")) origin.body_gate.pass();
    render.page();
  });
  origin.body_gate.close();
  for (int i = 0; i < 2; ++i) join("", "max_concurrency: 8");
  ASSERT_TRUE(eventually([&] { return idle_nodes_hold(4, 3); }));
  std::vector<Wire> clients;
  clients.reserve(40);
  // The family takes all that it may on one node, and only then comes to the other, where it is still new.
  for (int i = 0; i < 20; ++i) clients.push_back(members[0].ask(concat("/slow/", clients.size())));
  ASSERT_TRUE(eventually([&] { return origin.body_gate.waiting() >= 7; }));
  for (int i = 0; i < 20; ++i) clients.push_back(members[1].ask(concat("/slow/", clients.size())));
  ASSERT_TRUE(eventually([&] { return members[1].figure("queued") >= 19; }));
  for (const Member& node : members) EXPECT_EQ(node.get(concat("/quick", node.address.port())).status(), 200);
  origin.body_gate.open();
}

TEST_F(WholeFleet, AnOriginThatAReloadReplacedStillGetsItsShare) {
  const Member& busy = join("", "max_concurrency: 1");
  const Member& reloaded = join("", "max_concurrency: 1");
  origin.gate.close();
  Wire holder = busy.ask("/first");
  await_renders(1);
  Wire queued = reloaded.ask("/second");
  reloaded.await("queued", 1);
  std::string text = reloaded.dir.read("herdless.yaml");
  reloaded.dir.write("herdless.yaml",
                     text.replace(text.find(origin.url()), origin.url().size(), "http://127.0.0.1:1"));
  EXPECT_EQ(reloaded.post("/reload", "").status(), 200);
  origin.gate.open();
  EXPECT_EQ(queued.response().status(), 200);
}

TEST_F(WholeFleet, ARefreshCoversARenderElsewhereAndACopyThatOnlyRedisHas) {
  origin.serve_pages({"Vary: Accept-Language"});
  const Member& asked = join();
  Member& gone = join();
  gone.get("/", {"Accept-Language: de"});
  gone.await("fleet_published_total", 1);
  gone.process.signal(SIGTERM);
  gone.process.wait();
  EXPECT_THAT(asked.admin_get("/entry?url=http://site.test/").body, HasSubstr(R"("node":"redis")"));
  asked.post("/refresh", R"({"url": "http://site.test/"})");
  EXPECT_NE(asked.get("/", {"Accept-Language: de"}).outcome(), "HIT");

  origin.serve_pages({});
  const Member& rendering = join();
  origin.gate.close();
  const size_t renders = origin.renders();
  Wire early = rendering.ask("/busy");
  await_renders(renders + 1);
  const std::string purges = redis_cli({"HGET", "herdless:{purges}:state", "last"});
  const std::string before = concat("render ", renders + 1);
  {
    const std::jthread refreshing([&] { asked.post("/refresh", R"({"url": "http://site.test/busy"})"); });
    EXPECT_TRUE(eventually([&] { return redis_cli({"HGET", "herdless:{purges}:state", "last"}) != purges; }));
    origin.gate.open();
  }
  EXPECT_NE(rendering.get("/busy").body, before);
}

TEST_F(WholeFleet, APageThatIsRefusedToEveryoneLeavesRedis) {
  const Member& node = join("ttl: 1ms, stale_if_error: 1h", "", "trusted_proxies: [127.0.0.1]\n");
  origin.handle(
      [](Render& render) { render.reply(200, {"Cache-Control: public, max-age=3600"}, patterned(300'000)); });
  node.get();
  node.await("fleet_published_total", 1);
  origin.handle([](Render& render) { render.reply(403, {}, "withdrawn"); });
  for (int i = 0; i < 6; ++i)
    node.get("/", {concat("User-Agent: ", i), concat("X-Forwarded-For: 10.0.", i, ".1")});
  EXPECT_TRUE(eventually([&] {
    return redis_cli({"HEXISTS", "herdless:{http://site.test/}", "record:"}) == "0\n" &&
           redis_cli({"KEYS", "* parts *"}) == "\n";
  }));
}

TEST_F(WholeFleet, WithoutRedisEachNodeKeepsToItsPartOfTheLimit) {
  for (int i = 0; i < 2; ++i) join("", "max_concurrency: 6");
  ASSERT_TRUE(eventually([&] { return idle_nodes_hold(3, 2); }));
  redis.reset();
  origin.gate.close();
  std::vector<Wire> clients;
  for (const Member& node : members) {
    for (int i = 0; i < 10; ++i) clients.push_back(node.ask(concat("/", std::string(i + 1, 'a'))));
    node.await("rendering", 3);
    node.await("queued", 7);
  }
  origin.gate.open();
  for (Wire& client : clients) EXPECT_EQ(client.response().status(), 200);
}

TEST_F(WholeFleet, ANodeThatJoinsDuringAnOutageServesTheOthersStaleCopiesButNotPurgedOnes) {
  const std::string route = "ttl: 1ms, stale_if_error: 1h";
  const Member& first = join(route);
  for (const char* path : {"/", "/other", "/purged"}) first.get(path);
  first.await("fleet_published_total", 3);
  first.post("/purge", R"({"url": "http://site.test/purged"})");
  for (const char* path : {"/", "/other"})
    EXPECT_GT(std::stoi(redis_cli({"TTL", concat("herdless:{http://site.test", path, "}")})), 3000);
  const Member& late = join(route);
  origin.handle([](Render& render) { render.reply(503, {}, "down"); });
  const Message stale = late.get();
  EXPECT_EQ(concat(stale.outcome(), ' ', stale.body), "STALE-ERROR render 1");
  EXPECT_EQ(late.get("/purged").status(), 503);
  origin.handle([](Render& render) { render.wire.finish_writing(); });
  EXPECT_EQ(late.get("/other").body, "render 2");
}

TEST_F(WholeFleet, ACopyWithinItsStaleWindowIsServedWithoutAWait) {
  const std::string route = "ttl: 1ms, stale_while_revalidate: 1h";
  join(route).get();
  members[0].await("fleet_published_total", 1);
  origin.gate.close();
  const Message stale = join(route).get();
  EXPECT_EQ(concat(stale.outcome(), ' ', stale.body), "STALE render 1");
  origin.gate.open();
  EXPECT_TRUE(eventually([&] { return members[1].get().body != "render 1"; }));
}

TEST_F(WholeFleet, ALargePagePassesNoLuaAndLeavesNoPartsBehind) {
  origin.handle([](Render& render) {
    render.reply(200, {"Cache-Control: public, max-age=3600"}, patterned(5'000'000) + concat(render.number));
  });
  const std::string large = "herdless:{http://site.test/}";
  const Member& first = join();
  for (const int64_t round : {1, 2}) {
    first.post("/refresh", R"({"url": "http://site.test/"})");
    first.await("fleet_published_total", round);
  }
  EXPECT_EQ(redis_cli({"HGET", large, "record:"}), "parts 20\n");
  EXPECT_TRUE(eventually([&] { return std::ranges::count(redis_cli({"KEYS", "* parts *"}), '\n') == 1; }));
  EXPECT_TRUE(join().get().body == patterned(5'000'000) + "2");

  // Release 0.1.0 left such a record whole in the hash.
  redis_cli({"EVAL",
             "local parts = KEYS[1] .. ' parts ' .. redis.call('HGET', KEYS[1], 'id:') "
             "redis.call('HSET', KEYS[1], 'record:', table.concat(redis.call('LRANGE', parts, 0, -1))) "
             "redis.call('DEL', parts)",
             "1", large});
  EXPECT_TRUE(join().get().body == patterned(5'000'000) + "2");
  redis_cli({"HSET", large, "record:", "parts 20"});
  EXPECT_TRUE(join().get().body == patterned(5'000'000) + "3");
}

TEST_F(WholeFleet, AnyNodeListsTheLiveOnesAndAPurgeSaysWhenOneHasNotConfirmed) {
  const Member& asked = join();
  Member& leaving = join();
  const Member& frozen = join();
  frozen.get();
  ASSERT_TRUE(eventually([&] {
    int entries = 0;
    const admin::Json nodes = asked.stats()["nodes"];
    for (const admin::Json& node : nodes)
      entries += node["version"].is_string() ? node["entries"].get<int>() : 9;
    return nodes.size() == 3 && entries == 1;
  }));
  leaving.process.signal(SIGTERM);
  leaving.process.wait();
  EXPECT_EQ(asked.stats()["nodes"].size(), 2U);
  frozen.process.signal(SIGSTOP);
  EXPECT_THAT(asked.post("/purge", R"({"tag": "a"})").body, HasSubstr("not every node has confirmed"));
  EXPECT_TRUE(eventually([&] { return asked.stats()["nodes"].size() == 1; }));
  EXPECT_EQ(asked.post("/purge", R"({"tag": "a"})").status(), 200);
}

TEST_F(WholeFleet, EntryRefreshAndPurgeSpeakForAPageThatOnlyOtherNodesHold) {
  origin.serve_pages({"Vary: Accept-Language"});
  const std::string page = R"({"url": "http://site.test/"})";
  const Member& asked = join();
  const Member& german = join();
  const Member& french = join();
  const auto read_both = [&] {
    return german.get("/", {"Accept-Language: de"}).body + ", " +
           french.get("/", {"Accept-Language: fr"}).body;
  };
  read_both();
  const admin::Json variants =
      admin::Json::parse(asked.admin_get("/entry?url=http://site.test/").body)["variants"];
  ASSERT_EQ(variants.size(), 2U);
  EXPECT_NE(variants[0]["node"], variants[1]["node"]);

  EXPECT_EQ(asked.post("/refresh", page).status(), 200);
  const size_t renders = origin.renders();
  EXPECT_THAT(read_both(), testing::MatchesRegex("render [3-5], render [3-5]"));
  EXPECT_EQ(origin.renders(), renders);

  EXPECT_EQ(admin::Json::parse(asked.post("/purge", page).body)["purged"], 3);
  EXPECT_EQ(german.admin_get("/entry?url=http://site.test/").status(), 404);
}

}  // namespace herdless::test
