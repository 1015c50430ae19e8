#include <csignal>

#include "fleet/fleet_fixture.hpp"

namespace herdless::test {

class FleetPurges : public Fleet {
 protected:
  // Appends purges as another node would. A `#` in the text stands for a count.
  void append_to_log(int count, const std::string& text) const {
    const char* script = R"lua(
      for i = 1, ARGV[1] do
        local item = redis.call('TIME')[1] .. '999 ' .. ARGV[2]:gsub('#', i)
        local name = item:match('^%S* 1 %S* (.*)$') or ''
        redis.call('ZREM', KEYS[2], redis.call('HGET', KEYS[3], name) or '')
        redis.call('HSET', KEYS[3], name, item)
        redis.call('ZADD', KEYS[2], redis.call('HINCRBY', KEYS[1], 'last', 1), item)
        redis.call('HINCRBY', KEYS[1], 'merged', 1)
      end)lua";
    redis_cli({"EVAL", script, "3", "herdless:{purges}:state", "herdless:{purges}:merged",
               "herdless:{purges}:names", concat(count), text});
  }

  void append_bans(int count, const std::string& target) const {
    append_to_log(count, concat("1 ban-", count, "-# 4 0 \n", target, "\n\n"));
  }

  static void write_to(const Member& node, const std::string& path, int times) {
    for (int i = 0; i < times; ++i) ASSERT_EQ(node.ask(path, {}, "POST").response().status(), 200);
  }

  static void purge_everywhere(const Member& node, const std::string& json) { node.purge_everywhere(json); }

  static void stop(Member& node) {
    node.process.signal(SIGTERM);
    EXPECT_EQ(node.process.wait(), 0);
  }

  Member& join_with_pages(const std::string& fleet, const std::string& more) {
    Member& node = join("", fleet, more);
    node.await("fleet_up", 1);
    for (const char* path : {"/kept", "/purged"}) node.get(path);
    node.await("fleet_published_total", 2);
    return node;
  }

  void leave_a_snapshot() { stop(join_with_pages("", snapshot)); }

  const std::string disk = "cache: {max_memory: 32MiB, disk: " + dir.path("disk") + "}";
  const std::string snapshot = "cache: {snapshot: " + dir.path("cache.db") + "}";
  const std::string the_purge = R"({"url": "http://site.test/purged"})";
};

TEST_F(FleetPurges, AnAppsPurgeOnOneNodeReachesTheOthersAndTheSharedCopy) {
  origin.serve_pages({"Content-Type: text/html", "xkey: all"});
  const Member& told = join("", "", "purge: {allow: [127.0.0.1]}");
  const Member& other = join();
  const std::vector<std::pair<std::string, Lines>> requests{
      {"PURGE", {}},
      {"BAN", {"X-Url: ^/purged", "X-Content-Type: html"}},
      {"PURGEKEYS", {"xkey-purge: all"}}};
  other.get("/kept");
  other.await("fleet_published_total", 1);
  for (const auto& [method, headers] : requests) {
    const std::string before = other.get("/purged").body;
    EXPECT_EQ(told.get("/kept").outcome(), "HIT");
    EXPECT_EQ(told.ask("/purged", headers, method).response().status(), 200);
    EXPECT_NE(told.get("/purged").body, before) << method;
    EXPECT_TRUE(eventually([&] { return other.get("/purged").body != before; })) << method;
  }
}

TEST_F(FleetPurges, WritesWhileRedisIsFrozenOrBeforeItRestartsCostNoOtherPage) {
  const Member& writer = join("", "timeout: 1s");
  const Member& other = join();
  other.get("/kept");
  for (const bool restarts : {false, true}) {
    other.get("/purged");
    if (!restarts) redis->signal(SIGSTOP);
    write_to(writer, "/purged", 1);
    write_to(writer, "/graphql", 300);
    restarts ? start_redis() : redis->signal(SIGCONT);
    purge_everywhere(writer, R"({"tag": "none"})");
    other.await("entries", 1);
    EXPECT_LE(std::stoi(redis_cli({"ZCARD", "herdless:{purges}:merged"})), 3);
    EXPECT_EQ(other.get("/kept").outcome(), "HIT");
  }
}

TEST_F(FleetPurges, MorePurgesThanTheLogHoldsWholeReachTheOthersAfterAnOutageAndCostNoOtherPage) {
  const Member& told = join("", "", "purge: {allow: [127.0.0.1]}\ncache: {max_memory: 16MiB}");
  const Member& other = join_with_pages("", "");
  redis_cli({"SAVE"});
  redis.reset();
  told.await("fleet_up", 0);
  EXPECT_EQ(told.post("/purge", the_purge).status(), 202);
  std::string tags = "xkey:";
  for (int i = 0; i < 5000; ++i) append(tags, " t", i);
  EXPECT_EQ(told.ask("/", {tags}, "PURGE").response().status(), 200);
  start_redis();
  other.await("entries", 1);
  purge_everywhere(told, R"({"tag": "none"})");
  told.await("fleet_up", 1);
  EXPECT_EQ(told.get("/kept").outcome(), "HIT");
  EXPECT_EQ(told.get("/purged").body, "render 3");
}

TEST_F(FleetPurges, ANodeThatRestartsOrJoinsAfterManyPurgesLosesOnlyWhatTheyMatch) {
  const Member& running = join();
  leave_a_snapshot();
  append_to_log(1, "1 old-0 0 0 http://site.test/purged");
  for (int round = 0; round < 3; ++round) {
    append_to_log(5000, concat("1 old-", round, "-# 0 0 http://site.test/graphql"));
    append_to_log(600, concat("1 old-tag-", round, "-# 2 1 tag-#"));
    purge_everywhere(running, R"({"tag": "none"})");
  }
  const Member& restarted = join("", "", snapshot);
  restarted.await("entries", 1);
  EXPECT_EQ(restarted.get("/kept").outcome(), "HIT");
  const Member& joined = join();
  joined.await("fleet_up", 1);
  EXPECT_EQ(joined.get("/kept").outcome(), "HIT");
  EXPECT_EQ(joined.get("/purged").outcome(), "MISS");
}

TEST_F(FleetPurges, BansThatMatchNothingCostNeitherThePagesInRedisNorARenderUnderWay) {
  const Member& renderer = join_with_pages("", "cache: {max_memory: 32MiB}");
  const Member& other = join("", "", "cache: {max_memory: 32MiB}");
  origin.gate.close();
  Wire slow = renderer.ask("/slow");
  await_renders(3);
  append_bans(1, "^/purged$");
  append_bans(1200, "^/articles/#$");
  purge_everywhere(other, R"({"tag": "none"})");
  origin.gate.open();
  slow.response();
  renderer.await("fleet_published_total", 3);
  for (const Member& node : members) {
    for (const char* path : {"/kept", "/slow"}) EXPECT_EQ(node.get(path).outcome(), "HIT") << path;
  }
  EXPECT_EQ(other.get("/purged").body, "render 4");
}

TEST_F(FleetPurges, ADiskKeepsThePagesThatTheBansItMissedDoNotMatch) {
  stop(join_with_pages("", disk));
  redis_cli({"DEL", "herdless:{http://site.test/kept}"});
  append_bans(1, "^/purged$");
  append_bans(4000, "^/articles/#$");
  const Member& restarted = join("", "", disk);
  purge_everywhere(restarted, R"({"tag": "none"})");
  EXPECT_EQ(restarted.get("/kept").outcome(), "HIT");
  EXPECT_EQ(restarted.get("/purged").body, "render 3");
}

TEST_F(FleetPurges, ADiskKeepsAPurgeForRedisThroughAStopOrAKill) {
  Member* node = &join_with_pages("", disk);
  for (const int signal : {SIGTERM, SIGKILL}) {
    const std::string before = node->get("/purged").body;
    redis_cli({"SAVE"});
    redis.reset();
    node->await("fleet_up", 0);
    EXPECT_EQ(node->post("/purge", the_purge).status(), 202);
    node->process.signal(signal);
    node->process.wait();
    start_redis();
    node = &join("", "", disk);
    EXPECT_NE(node->get("/purged").body, before);
    node->await("fleet_published_total", 1);
  }
  EXPECT_EQ(node->get("/kept").outcome(), "HIT");
}

TEST_F(FleetPurges, APurgeWhileRedisIsFrozenOutlastsACleanStopEvenWithoutADisk) {
  Member& node = join_with_pages("timeout: 1s", "");
  redis->signal(SIGSTOP);
  node.await("fleet_up", 0);
  EXPECT_EQ(node.post("/purge", the_purge).status(), 202);
  stop(node);
  redis->signal(SIGCONT);
  ASSERT_TRUE(eventually([&] { return redis_cli({"HGET", "herdless:{purges}:state", "last"}) == "1\n"; }));
  const Member& restarted = join();
  EXPECT_EQ(restarted.get("/kept").outcome(), "HIT");
  EXPECT_EQ(restarted.get("/purged").body, "render 3");
}

TEST_F(FleetPurges, TheListThatRelease010LeftIsReadOnceAndRemoved) {
  stop(join_with_pages("", ""));
  redis_cli({"HDEL", "herdless:{purges}:state", "merged_epoch", "merged", "forgotten", "forgotten_at"});
  redis_cli({"HSET", "herdless:{purges}:state", "last", "1"});
  redis_cli({"RPUSH", "herdless:{purges}:log", "1700000000000 1 old-p1 0 0 http://site.test/purged"});
  const Member& node = join();
  EXPECT_EQ(node.get("/kept").outcome(), "HIT");
  EXPECT_EQ(node.get("/purged").body, "render 3");
  EXPECT_EQ(redis_cli({"EXISTS", "herdless:{purges}:log"}), "0\n");
}

TEST_F(FleetPurges, ALogThatRedisEvictedCostsNothingToANodeThatHadReadIt) {
  purge_everywhere(join(), R"({"tag": "none"})");
  leave_a_snapshot();
  redis_cli({"DEL", "herdless:{purges}:log", "herdless:{purges}:merged", "herdless:{purges}:names"});
  const Member& restarted = join("", "", snapshot);
  restarted.await("fleet_up", 1);
  EXPECT_EQ(restarted.get("/kept").outcome(), "HIT");
}

TEST_F(FleetPurges, ANodeThatCannotKnowWhatItMissedServesStaleWhileItRefreshes) {
  leave_a_snapshot();
  purge_everywhere(join(), the_purge);
  redis_cli({"DEL", "herdless:{purges}:log", "herdless:{purges}:merged"});
  const Member& restarted = join("", "", snapshot);
  restarted.await("fleet_up", 1);
  EXPECT_EQ(restarted.get("/purged").outcome(), "STALE");
  EXPECT_TRUE(eventually([&] { return restarted.has_logged("has missed purges"); }));
  EXPECT_TRUE(eventually([&] { return restarted.get("/purged").body == "render 3"; }));

  append_to_log(1, "2 of a later release");
  EXPECT_TRUE(eventually([&] { return restarted.get("/purged").outcome() == "STALE"; }));
}

TEST_F(FleetPurges, APageThatPurgesKeepOvertakingHasTwoRendersInTheWholeFleet) {
  origin.gate.close();
  std::vector<Wire> visitors;
  for (size_t i = 0; i < 5; ++i) {
    const Member& node = join();
    visitors.push_back(node.ask());
    i < 2 ? await_renders(i + 1) : node.await("fleet_waits_total", 1);
    purge_everywhere(node, R"({"url": "http://site.test/"})");
  }
  EXPECT_EQ(origin.renders(), 2U);
  origin.gate.open();
  for (size_t i = 0; i < visitors.size(); ++i)
    EXPECT_EQ(visitors[i].response().body, concat("render ", std::min<size_t>(i + 1, 3)));
}

TEST_F(FleetPurges, AnOvertakenRenderStillServesTheNodesThatWaitedFromBeforeThePurge) {
  origin.serve_pages({"Cache-Tag: news"});
  origin.gate.close();
  Wire first = join().ask();
  await_renders(1);
  Wire second = join().ask();
  members[1].await("fleet_waits_total", 1);
  purge_everywhere(members[1], R"({"tag": "news"})");
  Wire late = members[1].ask();
  members[1].await("waiters", 2);
  origin.gate.open();
  EXPECT_EQ(second.response().body, "render 1");
  EXPECT_EQ(late.response().body, "render 2");
}

}  // namespace herdless::test
