#include "fleet/fleet_fixture.hpp"

namespace herdless::test {

TEST_F(Fleet, WhenTheHolderIsKilledExactlyOneOtherNodeTakesOver) {
  origin.gate.close();
  std::vector<Wire> clients;
  for (int i = 0; i < 4; ++i) join("", "lease: 2s");
  for (const Member& node : members) {
    clients.push_back(node.ask());
    clients.size() == 1 ? await_renders(1) : node.await("fleet_waits_total", 1);
  }
  members[0].process.signal(SIGKILL);
  await_renders(2);
  origin.gate.open();
  for (size_t i = 1; i < clients.size(); ++i) EXPECT_EQ(clients[i].response().body, "render 2");
  EXPECT_EQ(origin.renders(), 2U);
}

TEST_F(Fleet, TheLateResultOfAHolderThatWasPausedIsDiscarded) {
  origin.handle([&](Render& render) {
    if (render.number == 1) origin.body_gate.pass();
    render.page();
  });
  origin.body_gate.close();
  const Member& paused = join("", "lease: 300ms");
  Wire client = paused.ask();
  await_renders(1);
  paused.process.signal(SIGSTOP);
  EXPECT_EQ(join().get().body, "render 2");
  members[1].await("fleet_published_total", 1);
  origin.body_gate.open();
  paused.process.signal(SIGCONT);
  EXPECT_EQ(client.response().body, "render 1");
  EXPECT_EQ(paused.get().body, "render 2");
  EXPECT_EQ(join().get().body, "render 2");
}

TEST_F(Fleet, ALateResultIsDiscardedEvenIfTheNewerRenderLeftNothingInRedis) {
  origin.gate.close();
  const Member& paused = join("", "lease: 100ms");
  Wire client = paused.ask();
  await_renders(1);
  paused.process.signal(SIGSTOP);
  ASSERT_TRUE(eventually([&] { return redis_cli({"KEYS", "*lease*"}) == "\n"; }));
  origin.gate.open();
  paused.process.signal(SIGCONT);
  client.response();
  EXPECT_EQ(paused.get().body, "render 2");
}

TEST_F(Fleet, WithRedisFrozenGoneOrFullANodeGoesOnAloneAndRejoins) {
  const Member& node = join("", "timeout: 1s");
  const std::vector<std::pair<std::function<void()>, std::function<void()>>> outages{
      {[&] { redis->signal(SIGSTOP); }, [&] { redis->signal(SIGCONT); }},
      {[&] { redis.reset(); }, [&] { start_redis(); }},
      {[&] {
         redis_cli({"CONFIG", "SET", "maxmemory", "1"});
       },
       [&] {
         redis_cli({"CONFIG", "SET", "maxmemory", "0"});
       }},
  };
  for (const auto& [begin, end] : outages) {
    const std::string page = concat("/during/", origin.renders());
    const int64_t fallbacks = node.figure("fleet_fallbacks_total");
    begin();
    EXPECT_EQ(node.get(page).outcome(), "MISS");
    EXPECT_EQ(node.get(page).outcome(), "HIT");
    EXPECT_EQ(node.figure("fleet_fallbacks_total"), fallbacks + 1);
    end();
    node.await("fleet_up", 1);
    redis_cli({"SCRIPT", "FLUSH"});
    const int64_t published = node.figure("fleet_published_total");
    node.get(page + "/after");
    node.await("fleet_published_total", published + 1);
  }
  EXPECT_THAT(node.process.errors(),
              testing::AllOf(HasSubstr("fleet.timeout"), HasSubstr("OOM"), HasSubstr("goes on alone")));
}

TEST_F(Fleet, LosingRedisInARenderReleasesTheWaitersAndKeepsThePage) {
  origin.gate.close();
  Wire first = join().ask();
  await_renders(1);
  Wire second = join().ask();
  members[1].await("fleet_waits_total", 1);
  start_redis();
  await_renders(2);
  origin.gate.open();
  EXPECT_TRUE(first.response().complete && second.response().complete);
  for (const Member& node : members) EXPECT_EQ(node.get().outcome(), "HIT");
}

TEST_F(Fleet, APurgeReachesANodeThatWasDisconnectedEvenIfRedisLostItMeanwhile) {
  const Member& purger = join();
  const Member& away = join();
  away.get("/kept");
  for (const bool redis_restarts : {false, true}) {
    away.get();
    away.process.signal(SIGSTOP);
    redis_cli({"CLIENT", "KILL", "TYPE", "pubsub"});
    purger.purge_everywhere(R"({"url": "http://site.test/"})");
    if (redis_restarts) start_redis();
    away.process.signal(SIGCONT);
    away.await("entries", 1);
  }
  EXPECT_EQ(away.get("/kept").outcome(), "HIT");
}

TEST_F(Fleet, APurgeMadeWhileRedisIsGoneIsDeliveredWhenItIsBack) {
  join().get();
  join().get();
  redis.reset();
  EXPECT_EQ(members[0].post("/purge", R"({"all": true})").status(), 202);
  start_redis();
  members[1].await("entries", 0);
}

TEST_F(Fleet, APurgeThatRedisHasYetToHearOfOutlastsAnUpgrade) {
  Member& upgraded = join();
  const Member& other = join();
  upgraded.await("fleet_up", 1);
  other.get();
  redis_cli({"save"});
  redis.reset();
  upgraded.await("fleet_up", 0);
  ASSERT_EQ(upgraded.post("/purge", R"({"url": "http://site.test/"})").status(), 202);
  upgraded.process.signal(SIGUSR2);
  ASSERT_EQ(upgraded.process.wait(), 0);
  const std::string log = upgraded.process.errors(), label = "handed over to process ";
  const pid_t successor = std::stoi(log.substr(log.find(label) + label.size()));
  start_redis();
  EXPECT_TRUE(eventually([&] { return other.get().body != "render 1"; }));
  EXPECT_NE(upgraded.get().body, "render 1");
  kill(successor, SIGKILL);
}

TEST_F(Fleet, ARefreshReachesTheDiskOfANodeThatWasStopped) {
  const auto with_disk = [&](const char* name) { return concat("cache: {disk: ", dir.path(name), '}'); };
  Member& stopped = join("", "", with_disk("one"));
  const Member& other = join("", "", with_disk("other"));
  stopped.get();
  other.get();
  stopped.process.signal(SIGTERM);
  EXPECT_EQ(stopped.process.wait(), 0);
  ASSERT_EQ(other.post("/refresh", R"({"url": "http://site.test/"})").status(), 200);
  const Member& restarted = join("", "", with_disk("one"));
  EXPECT_TRUE(eventually([&] { return restarted.get().body != "render 1"; }));
}

TEST_F(Fleet, ANodeThatRestartsFromItsSnapshotMeetsThePurgesItMissed) {
  const std::string snapshot = "cache: {snapshot: " + dir.path("cache.db") + "}";
  Member& stopped = join("", "", snapshot);
  stopped.get("/purged");
  stopped.get("/kept");
  stopped.process.signal(SIGTERM);
  EXPECT_EQ(stopped.process.wait(), 0);
  join().purge_everywhere(R"({"url": "http://site.test/purged"})");
  join("", "", snapshot).await("entries", 1);
}

TEST_F(Fleet, ThePurgeCommandFailsWhileOtherNodesCannotBeTold) {
  const Member& node = join();
  node.await("fleet_up", 1);
  const Lines command{HERDLESS_BINARY, "purge", "--all", "--admin", node.admin_address.text()};
  EXPECT_EQ(Process(command).wait(), 0);
  redis.reset();
  Process purge(command);
  EXPECT_EQ(purge.wait(), 1);
  EXPECT_THAT(purge.errors(), HasSubstr("Redis"));
}

}  // namespace herdless::test
