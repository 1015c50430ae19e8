#include "fleet/fleet_fixture.hpp"
#include "tier/fleet/redis/slots.hpp"

namespace herdless::test {

// Sentinel and Cluster, each with a password.
class Topologies : public Fleet {
 protected:
  struct Server {
    explicit Server(const std::string& settings, bool is_sentinel = false) {
      const std::string text = concat(
          "bind 127.0.0.1\nport ", port, "\ndir ", dir.path(""), '\n', settings,
          is_sentinel ? ""
                      : "save \"\"\nrequirepass sesame\nmasterauth sesame\nrepl-diskless-sync-delay 0\n");
      Lines command{redis_program(), dir.write("redis.conf", text)};
      if (is_sentinel) command.emplace_back("--sentinel");
      process.emplace(command);
      if (!eventually([&] { return ask({"PING"}).ends_with("PONG\n"); }))
        throw std::runtime_error(process->output());
    }

    std::string ask(const Lines& words) const {
      Lines command{"redis-cli", "-p", port, "-a", "sesame", "--no-auth-warning"};
      command.insert(command.end(), words.begin(), words.end());
      Process cli(command);
      cli.wait();
      return cli.output();
    }
    bool comes_to_say(const Lines& words, const std::string& text) const {
      return eventually([&] { return ask(words).find(text) != std::string::npos; });
    }
    std::string id() const { return ask({"CLUSTER", "MYID"}).substr(0, 40); }

    TempDir dir;
    const std::string port = concat(reserve_port().port());
    std::optional<Process> process;
  };

  // Gives the fleet's settings. The first sentinel in them does not exist.
  std::string start_sentinel() {
    const Server& master = servers.emplace_back("");
    const Server& replica = servers.emplace_back(concat("replicaof 127.0.0.1 ", master.port, '\n'));
    EXPECT_TRUE(replica.comes_to_say({"ROLE"}, "connected"));
    const Server& sentinel = servers.emplace_back(
        concat("sentinel monitor main 127.0.0.1 ", master.port, " 1\nsentinel auth-pass main sesame\n",
               "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 2000\n"),
        true);
    EXPECT_TRUE(sentinel.comes_to_say({"SENTINEL", "REPLICAS", "main"}, "master-link-status\nok"));
    return concat("url: 'redis+sentinel://:sesame@127.0.0.1:1,127.0.0.1:", sentinel.port, "/main/2'");
  }

  // Two masters, of which the first has the purges.
  std::string start_cluster() {
    for (int i = 0; i < 2; ++i) {
      servers.emplace_back(concat(
          "cluster-enabled yes\ncluster-require-full-coverage no\ncluster-node-timeout 60000\ncluster-port ",
          bus_ports_.emplace_back(concat(reserve_port().port())), '\n'));
    }
    const bool is_low = fleet::slot_of("purges") < 8192;
    servers[is_low ? 0 : 1].ask({"CLUSTER", "ADDSLOTSRANGE", "0", "8191"});
    servers[is_low ? 1 : 0].ask({"CLUSTER", "ADDSLOTSRANGE", "8192", "16383"});
    servers[0].ask({"CLUSTER", "MEET", "127.0.0.1", servers[1].port, bus_ports_[1]});
    for (const Server& each : servers) {
      EXPECT_TRUE(each.comes_to_say({"CLUSTER", "INFO"}, "cluster_state:ok\r\ncluster_slots_assigned:16384"));
    }
    return concat("url: 'redis+cluster://:sesame@127.0.0.1:", servers[0].port, ",127.0.0.1:", servers[1].port,
                  '\'');
  }

  // A new one each time.
  std::string page_on(size_t server) {
    for (;;) {
      std::string path = concat("/page-", ++pages_);
      if (((slot_of(path) < 8192) == (fleet::slot_of("purges") < 8192)) == (server == 0)) return path;
    }
  }
  static size_t slot_of(const std::string& path) { return fleet::slot_of("http://site.test" + path); }

  // Whether one node waits for the other's render.
  bool is_coordinated(const std::string& path) {
    const size_t before = origin.renders();
    const int64_t waits = members[1].figure("fleet_waits_total");
    origin.gate.close();
    Wire first = members[0].ask(path);
    await_renders(before + 1);
    Wire second = members[1].ask(path);
    eventually(
        [&] { return origin.renders() > before + 1 || members[1].figure("fleet_waits_total") > waits; });
    origin.gate.open();
    return first.response().body == second.response().body;
  }

  static int purge(const Member& node, const std::string& path) {
    return node.post("/purge", concat(R"({"url": "http://site.test)", path, "\"}")).status();
  }

  static void purge_everywhere(const Member& node, const std::string& path) {
    node.purge_everywhere(concat(R"({"url": "http://site.test)", path, "\"}"));
  }

  std::deque<Server> servers;

 private:
  Lines bus_ports_;
  int pages_ = 0;
};

TEST_F(Topologies, AFailoverThatLosesAPurgeNeitherBringsThePageBackNorEmptiesACache) {
  const std::string settings = start_sentinel();
  const Member& first = join("", settings);
  const Member& second = join("", settings);
  for (const char* path : {"/kept", "/purged", "/shared"}) first.get(path);
  first.await("fleet_published_total", 3);
  EXPECT_EQ(second.get("/kept").outcome(), "HIT");
  ASSERT_TRUE(servers[1].comes_to_say({"-n", "2", "KEYS", "*shared}"}, "shared"));

  // The replica can no longer log in, and so misses the purge.
  servers[1].ask({"CONFIG", "SET", "masterauth", "wrong"});
  servers[0].ask({"CLIENT", "KILL", "TYPE", "replica"});
  purge_everywhere(first, "/purged");
  servers[0].process.reset();
  for (const Member& node : members)
    ASSERT_TRUE(eventually([&] { return node.has_logged("goes on alone"); }));
  EXPECT_EQ(second.get("/during").status(), 200);
  for (const Member& node : members) node.await("fleet_up", 1);

  EXPECT_TRUE(is_coordinated("/after"));
  for (const Member& node : members) EXPECT_EQ(node.get("/kept").outcome(), "HIT");
  EXPECT_EQ(join("", settings).get("/purged").outcome(), "MISS");
  EXPECT_NE(second.get("/purged").body, "render 2");
  purge_everywhere(second, "/kept");
  EXPECT_EQ(first.get("/kept").outcome(), "MISS");
}

TEST_F(Topologies, PurgeNumbersThatWereGivenTwiceAreNoticed) {
  const Member& ahead = join();
  ahead.get("/purged");
  EXPECT_EQ(purge(ahead, "/lost"), 200);
  ahead.process.signal(SIGSTOP);
  // As after a failover: that purge is gone, and its number is another's.
  const char* script =
      "redis.call('DEL', KEYS[2], KEYS[3], KEYS[4]) redis.call('HDEL', KEYS[1], 'merged_epoch') "
      "redis.call('HSET', KEYS[1], 'last', 0)";
  redis_cli({"EVAL", script, "4", "herdless:{purges}:state", "herdless:{purges}:log",
             "herdless:{purges}:merged", "herdless:{purges}:names"});
  const Member& behind = join();
  behind.get("/lost");
  redis_cli({"CLIENT", "KILL", "TYPE", "pubsub"});
  ASSERT_TRUE(eventually([&] {
    return redis_cli({"PUBSUB", "NUMSUB", "herdless:purges:0"}).ends_with("\n1\n");
  }));
  purge(behind, "/purged");
  ASSERT_TRUE(eventually([&] { return redis_cli({"HGET", "herdless:{purges}:state", "last"}) == "1\n"; }));
  ahead.process.signal(SIGCONT);
  EXPECT_TRUE(eventually([&] { return ahead.get("/purged").body != "render 1"; }));
}

TEST_F(Topologies, AClustersShardsEachCoordinateTheirKeysAndOneThatIsDownCostsOnlyThose) {
  const std::string settings = start_cluster();
  for (int i = 0; i < 2; ++i) join("", settings + ", timeout: 1s");
  for (const size_t server : {0, 1}) {
    const std::string path = page_on(server);
    EXPECT_TRUE(is_coordinated(path));
    EXPECT_THAT(servers[server].ask({"KEYS", "*}"}), HasSubstr(path));
    purge_everywhere(members[0], path);
    EXPECT_EQ(members[1].get(path).outcome(), "MISS");
  }
  for (const size_t down : {1, 0}) {
    servers[down].process->signal(SIGSTOP);
    for (const Member& node : members) node.await("fleet_up", 0);
    EXPECT_FALSE(is_coordinated(page_on(down)));
    EXPECT_TRUE(is_coordinated(page_on(1 - down)));
    if (down == 1) {
      purge_everywhere(members[0], "/any");
    } else {
      EXPECT_EQ(purge(members[0], "/any"), 202);
      const Member& newcomer = join("", settings + ", timeout: 1s");
      ASSERT_TRUE(
          eventually([&] { return newcomer.process.errors().find("goes on alone") != std::string::npos; }));
      const std::string path = page_on(1);
      const std::string first = newcomer.get(path).body;
      newcomer.await("fleet_published_total", 1);
      EXPECT_EQ(members[0].get(path).body, first);
    }
    servers[down].process->signal(SIGCONT);
    for (const Member& node : members) node.await("fleet_up", 1);
  }
}

TEST_F(Topologies, SlotsAreFollowedWhileTheyMove) {
  const std::string settings = start_cluster();
  for (int i = 0; i < 2; ++i) join("", settings);
  const Server &from = servers[0], &to = servers[1];
  const std::string path = page_on(0);
  members[0].get(path);
  members[0].await("fleet_published_total", 1);
  for (const size_t moved : {slot_of(path), fleet::slot_of("purges")}) {
    const std::string slot = concat(moved);
    to.ask({"CLUSTER", "SETSLOT", slot, "IMPORTING", from.id()});
    from.ask({"CLUSTER", "SETSLOT", slot, "MIGRATING", to.id()});
    Lines migrate{"MIGRATE", "127.0.0.1", to.port, "", "0", "5000", "AUTH", "sesame", "KEYS"};
    const std::string listed = from.ask({"CLUSTER", "GETKEYSINSLOT", slot, "100"});
    for (std::string_view keys = listed; !keys.empty();) migrate.emplace_back(http::take_until(keys, '\n'));
    EXPECT_EQ(from.ask(migrate), "OK\n");
    Wire meanwhile = members[1].ask(path);
    for (const Server* each : {&to, &from}) each->ask({"CLUSTER", "SETSLOT", slot, "NODE", to.id()});
    EXPECT_EQ(meanwhile.response().body, "render 1");
  }
  purge_everywhere(members[0], path);
  EXPECT_TRUE(is_coordinated(path));
}

TEST_F(Topologies, AReplicaOrAFullServerIsASteadyZeroWithItsCause) {
  const std::vector<std::tuple<Lines, Lines, std::string>> causes{
      {{"REPLICAOF", "127.0.0.1", "1"}, {"REPLICAOF", "NO", "ONE"}, "it is a replica"},
      {{"CONFIG", "SET", "maxmemory", "1"}, {"CONFIG", "SET", "maxmemory", "0"}, "maxmemory"}};
  for (const auto& [begin, end, cause] : causes) {
    redis_cli(begin);
    const Member& node = join();
    redis_cli({"CONFIG", "RESETSTAT"});
    // Through a few of its tries.
    const auto has_tried_again = [&] {
      EXPECT_EQ(node.figure("fleet_up"), 0);
      const std::string calls = redis_cli({"INFO", "commandstats"});
      return testing::Value(
          calls, testing::ContainsRegex("cmdstat_role:calls=[3-9]|cmdstat_set:[^\n]*rejected_calls=[2-9]"));
    };
    EXPECT_TRUE(eventually(has_tried_again));
    EXPECT_TRUE(eventually([&, text = cause] { return node.has_logged(text); }));
    members.clear();
    redis_cli(end);
  }
}

}  // namespace herdless::test
