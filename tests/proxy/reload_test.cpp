#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <filesystem>

#include "support/proxy_test.hpp"

namespace herdless::test {

using Reloading = ProxyTest;

TEST_F(Reloading, ANewTtlThenBrokenYamlThenNewKeyRules) {
  start("ttl: 60s");
  Wire client = connect();
  const auto outcome_of = [&](const char* path) {
    return client.send(request_text(path)), client.response().outcome();
  };
  for (const char* path : {"/kept", "/changed"}) outcome_of(path);

  EXPECT_EQ(reload("ttl: 5s").status(), 200);
  EXPECT_EQ(outcome_of("/new"), "MISS");
  advance(6s);
  EXPECT_EQ(outcome_of("/new"), "MISS");
  EXPECT_EQ(outcome_of("/kept"), "HIT");

  EXPECT_THAT(reload("ttl: soon").body, HasSubstr("test.yaml:2: defaults.ttl: expected a duration"));
  EXPECT_EQ(outcome_of("/new"), "HIT");

  EXPECT_THAT(reload("ttl: 5s", "routes: [{path: /changed, cookies: {key: [lang]}}]").body,
              HasSubstr(R"("dropped":1)"));
  EXPECT_EQ(outcome_of("/changed"), "MISS");
  EXPECT_EQ(outcome_of("/kept"), "HIT");
}

TEST_F(Reloading, AFlightFromBeforeFinishesButIsNotUsedUnderNewRules) {
  start("ttl: 60s, ttl_mode: force");
  origin.gate.close();
  auto before = park(1);
  await_held(1);
  reload("ttl: 60s");
  origin.gate.open();
  EXPECT_EQ(before[0].response().body, "render 1");
  EXPECT_EQ(get().body, "render 2");
}

TEST_F(Reloading, AChangeThatNeedsARestartSaysSoAndTheRestIsApplied) {
  start();
  const Message answer = reload(
      "cache: false", "workers: 3\nlisten: 127.0.0.1:1\ncache: {max_memory: 1MiB}\nlimits: {max_target: 20}");
  EXPECT_THAT(answer.body, HasSubstr(R"("needs_restart":["listen","workers"])"));
  EXPECT_THAT(log(), HasSubstr("workers has changed, and that needs a restart"));
  EXPECT_EQ(get().outcome(), "BYPASS");
  EXPECT_EQ(get('/' + std::string(30, 'a')).status(), 414);
  EXPECT_EQ(figure("memory_limit_bytes"), 1 << 20);
}

TEST_F(Reloading, AnOriginKeepsItsQueueAndTakesItsNewLimit) {
  start("ttl: 60s", "origin: {url: 'ORIGIN', max_concurrency: 1}");
  origin.gate.close();
  std::vector<Wire> clients;
  while (clients.size() < 6) clients.push_back(ask(concat('/', clients.size())));
  await_figure("queued", 5);
  reload("ttl: 60s", "origin: {url: 'ORIGIN', max_concurrency: 4}\nwarm: ['http://site.test/warm']");
  await_held(4);
  origin.gate.open();
  await_figure("entries", 7);
}

TEST_F(Reloading, TheAccessLogIsReopenedEvenIfTheFileIsBadAndItsIdReachesTheOrigin) {
  const std::string logging = "log: {access: " + dir.path("log") + "}";
  start("ttl: 60s", logging);
  std::filesystem::rename(dir.path("log"), dir.path("log.1"));
  EXPECT_EQ(reload("ttl: soon", logging).status(), 400);
  get();
  service.reset();
  EXPECT_EQ(admin::Json::parse(dir.read("log"))["id"], origin.request(1).header("X-Request-Id"));
  EXPECT_EQ(origin.request(1).header("X-Request-Id").size(), 16U);
}

TEST_F(Reloading, ReasonsStartAfreshAndTheirCountersGoOn) {
  start("");
  get();
  EXPECT_THAT(admin_get("/stats").body, HasSubstr("no-lifetime"));
  reload("ttl: 60s");
  EXPECT_THAT(admin_get("/stats").body, Not(HasSubstr("no-lifetime")));
  EXPECT_THAT(admin_get("/metrics").body, HasSubstr("reason=\"no-lifetime\"} 1\n"));
}

TEST_F(Reloading, AStalledAccessLogHoldsUpNeitherAReloadNorTheExit) {
  const std::string pipe = dir.path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  // Left open: the writer stays blocked on it for the rest of the run.
  const int unread = open(pipe.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  const int capacity = fcntl(unread, F_SETPIPE_SZ, 4096);
  start("ttl: 60s", "log: {access: " + pipe + "}");
  for (int sent = 0; sent <= capacity; sent += 5000) get('/' + std::string(5000, 'a'));
  ASSERT_TRUE(eventually([&] {
    int held = 0;
    return ioctl(unread, FIONREAD, &held) == 0 && held == capacity;
  }));
  EXPECT_EQ(reload("ttl: 5s", "log: {access: " + pipe + "}").status(), 200);
  service.reset();
}

TEST_F(Reloading, ASiteThatCannotBeBuiltIsRefusedAndLaterReloadsWork) {
  bool ca_file_vanishes = true;
  surroundings.reread = [&](const config::Config& current) {
    config::Config next = config::reread_config(current);
    if (ca_file_vanishes)
      next.origins.back() = {.replicas = {{"https://127.0.0.1:1", "127.0.0.1", 1}},
                             .ca_file = dir.path("gone")};
    return next;
  };
  start();
  EXPECT_THAT(reload("cache: false").body, HasSubstr("cannot use"));
  EXPECT_EQ(get().outcome(), "MISS");
  ca_file_vanishes = false;
  EXPECT_EQ(reload("cache: false").status(), 200);
  service.reset();
}

}  // namespace herdless::test
