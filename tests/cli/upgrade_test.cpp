#include <gmock/gmock.h>
#include <sys/socket.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "http/text/text.hpp"
#include "support/process.hpp"
#include "support/test_origin.hpp"

namespace herdless::test {

using testing::HasSubstr;

// The real binary, started through a link that a test can point elsewhere.
class Upgrading : public testing::Test {
 protected:
  Upgrading() {
    install(HERDLESS_BINARY);
    origin.handle([this](Render& render) {
      if (render.request.target().starts_with("/slow") || render.request.has("X-Slow"))
        origin.body_gate.pass();
      render.page({"Surrogate-Key: all"});
    });
  }
  ~Upgrading() override {
    origin.body_gate.open();
    if (successor != 0) kill(successor, SIGKILL);
    origin.forget();
  }

  void install(const std::string& binary) const {
    std::filesystem::remove(dir.path("herdless"));
    std::filesystem::create_symlink(binary, dir.path("herdless"));
  }

  std::string configure(const std::string& more = "") const {
    return dir.write("herdless.yaml",
                     concat("listen: 127.0.0.1:0\nadmin: {listen: '127.0.0.1:0'}\nlog: {access: off}\n",
                            "purge: {allow: [127.0.0.1]}\ndefaults: {ttl: 1h}\norigin: ", origin.url(),
                            "\ncache: ", cache, '\n', more));
  }

  void start(Lines command = {}, const std::string& more = "") {
    command.insert(command.end(), {dir.path("herdless"), "--config", configure(more)});
    first.reset();
    address = first.emplace(command).announced();
  }

  // All the processes write to the first one's standard error. Gives the rest of the line.
  std::string await_line(const std::string& label) {
    size_t at = 0;
    std::string log;
    if (!eventually(
            [&] { return (at = (log = first->errors()).find(label, log_read_)) != std::string::npos; }))
      throw std::runtime_error(concat("no `", label, "` in ", log));
    log_read_ = at + label.size();
    return std::string(http::before(std::string_view(log).substr(log_read_), '\n'));
  }

  void upgrade() {
    kill(successor != 0 ? successor : first->pid(), SIGUSR2);
    successor = std::stoi(await_line("handed over to process "));
  }

  // It is no child of ours, and may linger as a zombie.
  void end_successor(int signal) {
    const std::string status = concat("/proc/", successor, "/status");
    kill(std::exchange(successor, 0), signal);
    ASSERT_TRUE(eventually([&] {
      std::stringstream text;
      text << std::ifstream(status).rdbuf();
      return text.str().empty() || (text.str().find("zombie") != std::string::npos &&
                                    text.str().find("Threads:\t1\n") != std::string::npos);
    }));
  }

  Wire ask(const std::string& target, const Lines& headers = {}, const std::string& method = "GET") const {
    Wire client(address);
    client.send(request_text(target, headers, method));
    return client;
  }
  Message get(const std::string& target) const { return ask(target).response(); }
  void await_held(size_t count) const {
    ASSERT_TRUE(eventually([&] { return origin.body_gate.waiting() == count; }));
  }

  TempDir dir;
  TestOrigin origin;
  std::string cache = concat("{snapshot: ", dir.path("cache.db"), ", snapshot_interval: 1h}");
  std::optional<Process> first;
  pid_t successor = 0;
  net::Address address;

 private:
  size_t log_read_ = 0;
};

TEST_F(Upgrading, TheNewProcessHasThePortsThePagesAndTheRendersUnderWay) {
  start();
  for (int i = 0; i < 300; ++i) get(concat('/', i));
  origin.body_gate.close();
  Wire early = ask("/slow");
  await_held(1);
  upgrade();
  Wire late = ask("/slow");
  for (int i = 0; i < 300; ++i) ASSERT_EQ(get(concat('/', i)).outcome(), "HIT");
  origin.body_gate.open();
  EXPECT_EQ(early.response().body, "render 301");
  EXPECT_EQ(late.response().body, "render 301");
  early.close();
  EXPECT_EQ(first->wait(), 0);

  late.close();
  upgrade();
  Wire admin(first->announced("admin: http://"));
  admin.send(request_text("/stats", {"Host: localhost"}));
  EXPECT_THAT(admin.response().body, testing::ContainsRegex("\"entries\": ?301"));
  EXPECT_EQ(origin.renders(), 301U);
}

TEST_F(Upgrading, APurgeOnEitherSideHoldsOnTheOtherAndInTheSnapshot) {
  start();
  for (const char* page : {"/written", "/kept"}) get(page);
  first->signal(SIGTERM);
  EXPECT_EQ(first->wait(), 0);
  start();
  origin.body_gate.close();
  Wire write = ask("/written", {"X-Slow: 1"}, "POST");
  Wire overtaken = ask("/slow");
  await_held(2);
  upgrade();
  EXPECT_EQ(ask("/slow", {}, "PURGE").response().status(), 200);
  origin.body_gate.open();
  const std::string before_the_purge = overtaken.response().body;
  write.response();
  overtaken.close(), write.close();
  EXPECT_EQ(first->wait(), 0);
  EXPECT_NE(get("/slow").body, before_the_purge);
  EXPECT_EQ(ask("/other", {}, "PURGE").response().status(), 200);

  end_successor(SIGKILL);
  start();
  EXPECT_EQ(get("/kept").outcome(), "HIT");
  EXPECT_EQ(get("/written").outcome(), "MISS");
}

TEST_F(Upgrading, TheDiskPassesOnWithTenTimesWhatMemoryHoldsAndThePurgesOfBothSides) {
  cache = concat("{max_memory: 1MiB, max_object: 200KiB, disk: ", dir.path("disk"), "}");
  origin.handle([this](Render& render) {
    if (render.request.has("X-Slow")) origin.body_gate.pass();
    render.reply(200, {}, render.request.target() + patterned(10'000));
  });
  const auto renders_for_all = [&] {
    const size_t before = origin.renders();
    for (int i = 0; i < 1000; ++i) EXPECT_TRUE(get(concat('/', i)).body == concat('/', i, patterned(10'000)));
    return origin.renders() - before;
  };
  const auto purge = [&](const char* path) { EXPECT_EQ(ask(path, {}, "PURGE").response().status(), 200); };
  start();
  EXPECT_EQ(renders_for_all(), 1000U);
  purge("/0");
  origin.body_gate.close();
  Wire write = ask("/1", {"X-Slow: 1"}, "POST");
  await_held(1);
  upgrade();
  await_line("entries restored");
  purge("/2");
  EXPECT_EQ(renders_for_all(), 2U);
  EXPECT_EQ(first->errors().find("too slow"), std::string::npos);
  origin.body_gate.open();
  write.response();
  write.close();
  EXPECT_EQ(first->wait(), 0);
  EXPECT_TRUE(eventually([&] { return get("/1").outcome() == "MISS"; }));

  purge("/3");
  end_successor(SIGKILL);
  start();
  EXPECT_EQ(get("/3").outcome(), "MISS");
  EXPECT_EQ(get("/4").outcome(), "HIT");
}

TEST_F(Upgrading, AReplacedPageThatTheNewProcessHasNoRoomForDoesNotComeBackFromTheDisk) {
  const auto with_memory = [&](const char* size) {
    cache = concat("{max_memory: ", size, ", max_object: 200KiB, disk: ", dir.path("disk"), "}");
  };
  const auto publish = [&](const char* version) {
    origin.handle([version](Render& render) { render.reply(200, {}, version + patterned(10'000)); });
  };
  with_memory("8MiB");
  start();
  publish("old");
  for (int i = 0; i < 300; ++i) get(concat('/', i));
  ask("/none", {}, "PURGE").response();
  publish("new");
  for (int i = 0; i < 300; ++i) {
    const std::string json = concat(R"({"url": "http://site.test/)", i, "\"}");
    const Lines head{"Host: localhost", "Content-Type: application/json",
                     concat("Content-Length: ", json.size())};
    Wire admin(first->announced("admin: http://"));
    admin.send(request_text("/refresh", head, "POST") + json);
    ASSERT_EQ(admin.response().status(), 200);
  }
  with_memory("1MiB");
  configure();
  upgrade();
  await_line("entries restored");
  for (int i = 0; i < 300; ++i) ASSERT_EQ(get(concat('/', i)).body.substr(0, 3), "new");
}

TEST_F(Upgrading, AWriteThatOutlastsTwoUpgradesStillPurges) {
  start();
  get("/written");
  origin.body_gate.close();
  Wire write = ask("/written", {"X-Slow: 1"}, "POST");
  await_held(1);
  upgrade();
  upgrade();
  await_line("draining");
  origin.body_gate.open();
  write.response();
  write.close();
  EXPECT_TRUE(eventually([&] { return get("/written").body != "render 1"; }));
}

TEST_F(Upgrading, NobodyWaitsForAnOldRenderThatIsPurgedOrWhoseBodyTrickles) {
  origin.handle([this](Render& render) {
    const bool is_old = render.number <= 2;
    if (is_old && render.request.target() == "/trickles") render.wire.send("HTTP/1.1 200 OK\r\n\r\nstart");
    is_old ? origin.body_gate.pass() : render.page();
  });
  start();
  origin.body_gate.close();
  const Wire trickling = ask("/trickles"), purged = ask("/purged");
  await_held(2);
  upgrade();
  ask("/purged", {}, "PURGE").response();
  EXPECT_EQ(get("/purged").body, "render 3");
  EXPECT_EQ(get("/trickles").body, "render 4");
}

TEST_F(Upgrading, TheNewProcessReadsTheFileAndWritesTheSnapshot) {
  start();
  for (const char* page : {"/changed", "/kept"}) get(page);
  configure("workers: 3\nroutes: [{path: /changed, cookies: {key: [a]}}]");
  upgrade();
  for (const char* text : {"took over 1 entries", "workers: 3"})
    EXPECT_TRUE(eventually([&] { return first->errors().find(text) != std::string::npos; })) << text;
  EXPECT_EQ(first->wait(), 0);
  end_successor(SIGTERM);
  start();
  EXPECT_EQ(get("/kept").outcome(), "HIT");
}

TEST_F(Upgrading, IfTheNewProcessFailsTheOldOneStays) {
  start();
  get("/");
  const TestOrigin port_in_use;
  const std::vector<std::pair<std::function<void()>, std::string>> failures{
      {[&] { configure("nonsense: 1"); }, "exit code 2"},
      {[&] {
         dir.write("herdless.yaml",
                   concat("origin: ", origin.url(), "\nlisten: ", port_in_use.address().text()));
       },
       "exit code 1"},
      {[&] { install(dir.path("missing")); }, "cannot run"}};
  for (const auto& [prepare, why] : failures) {
    prepare();
    first->signal(SIGUSR2);
    EXPECT_THAT(await_line("not upgraded"), HasSubstr(why));
    EXPECT_EQ(get("/").outcome(), "HIT");
  }
  install(HERDLESS_BINARY);
  configure();
  upgrade();
  EXPECT_EQ(first->wait(), 0);
  EXPECT_EQ(get("/").outcome(), "HIT");
}

TEST_F(Upgrading, ASignalToStopThatComesDuringTheHandoverStopsTheNewProcessToo) {
  start();
  install(dir.write("late", concat("#!/bin/sh\nkill $PPID\nexec ", HERDLESS_BINARY, " \"$@\"\n")));
  std::filesystem::permissions(dir.path("late"), std::filesystem::perms::owner_all);
  upgrade();
  EXPECT_EQ(first->wait(), 0);
  end_successor(0);
}

TEST_F(Upgrading, SystemdIsToldOfTheStartTheNewProcessAndTheStop) {
  Wire notices(socket(AF_UNIX, SOCK_DGRAM, 0));
  ASSERT_EQ(bind_to(notices.descriptor(), *net::Address::of_unix_socket(dir.path("notify"))), 0);
  const auto expect_notice = [&](const std::string& text) { EXPECT_EQ(notices.read(text.size()), text); };
  start({"env", "NOTIFY_SOCKET=" + dir.path("notify")});
  expect_notice("READY=1\nSTATUS=Serving");
  upgrade();
  expect_notice(concat("MAINPID=", successor));
  EXPECT_EQ(first->wait(), 0);
  end_successor(SIGTERM);
  expect_notice("STOPPING=1");
}

TEST_F(Upgrading, AfterASignalItServesForTheDelayWhileNotReady) {
  start({}, "limits: {drain_delay: 1h}");
  const auto check = [&](const char* path) {
    Wire admin(first->announced("admin: http://"));
    admin.send(request_text(path));
    return admin.response().status();
  };
  EXPECT_EQ(check("/readyz"), 200);
  first->signal(SIGTERM);
  ASSERT_TRUE(eventually([&] { return check("/readyz") == 503; }));
  EXPECT_EQ(check("/healthz"), 200);
  EXPECT_EQ(get("/").status(), 200);
  first->signal(SIGTERM);
  EXPECT_EQ(first->wait(), 0);
}

TEST_F(Upgrading, EveryCallerIsAnsweredWhateverTheNumberOfWorkersAndASecondProcessCannotJoin) {
  start({}, "workers: 3");
  for (const int workers : {2, 5, 1}) {
    configure(concat("workers: ", workers));
    upgrade();
    for (int i = 0; i < 60; ++i) ASSERT_EQ(get("/").body, "render 1");
    Process rival({HERDLESS_BINARY, "--origin", origin.url(), "--listen", address.text()});
    EXPECT_EQ(rival.wait(), 1);
    EXPECT_THAT(rival.errors(), HasSubstr("cannot listen on " + address.text()));
  }
}

}  // namespace herdless::test
