#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>

#include "http/text/text.hpp"
#include "support/process.hpp"
#include "support/test_origin.hpp"
#include "tier/disk/writer/sql.hpp"

namespace herdless::test {

using testing::HasSubstr;

// The real binary, with a snapshot and an admin token.
class Running : public testing::Test {
 protected:
  void start(const std::string& interval = "1h", Lines command = {}) {
    proxy.reset();
    const std::string config =
        concat("listen: 127.0.0.1:0\norigin: ", origin.url(), "\ndefaults: {ttl: 1h}\nlog: {access: off}\n",
               "admin: {listen: '127.0.0.1:0', token: sesame}\n", "cache: {snapshot: ", dir.path("cache.db"),
               ", snapshot_interval: ", interval, "}\n");
    command.insert(command.end(), {HERDLESS_BINARY, "--config", dir.write("herdless.yaml", config)});
    address = proxy.emplace(command).announced();
  }

  void stop() {
    proxy->signal(SIGTERM);
    EXPECT_EQ(proxy->wait(), 0);
  }

  Message get(const std::string& target) const {
    Wire client(address);
    client.send(request_text(target));
    return client.response();
  }

  // Gives the exit code and all that it printed.
  std::string command(Lines words) const {
    words.insert(words.begin(), HERDLESS_BINARY);
    words.insert(words.end(), {"--config", dir.path("herdless.yaml"), "--admin",
                               proxy->announced("admin: http://").text()});
    Process process(words);
    const int code = process.wait();
    return concat(code, ' ', process.output(), process.errors());
  }

  TempDir dir;
  TestOrigin origin;
  std::optional<Process> proxy;
  net::Address address;
};

TEST_F(Running, AfterARestartAFreshPageIsNotRenderedAgain) {
  start();
  get("/");
  stop();
  start();
  EXPECT_EQ(get("/").outcome(), "HIT");
  EXPECT_EQ(std::filesystem::status(dir.path("cache.db")).permissions(), std::filesystem::perms(0600));
  Process second({HERDLESS_BINARY, "--config", dir.path("herdless.yaml")});
  EXPECT_EQ(second.wait(), 1);
  EXPECT_THAT(second.errors(), HasSubstr("another process is using"));
}

TEST_F(Running, KillingItWhileItSavesNeverUndoesAPurgeOrSpoilsTheFile) {
  origin.handle([](Render& render) { render.reply(200, {}, patterned(200'000)); });
  for (int round = 0; round < 12; ++round) {
    start("10ms");
    ASSERT_TRUE(eventually([&] { return proxy->errors().find("entries restored") != std::string::npos; }));
    ASSERT_EQ(get("/purged").outcome(), "MISS");
    for (int i = 0; i < 10 + 3 * round; ++i) get(concat('/', round, '/', i));
    EXPECT_EQ(command({"purge", "--url", "http://site.test/purged"}), "0 purged 1 entry\n");
  }
  EXPECT_THAT(proxy->errors(), testing::Not(HasSubstr(" 0 entries restored")));
}

TEST_F(Running, ADamagedOrNewerFileIsSetAsideAndTheStartIsCold) {
  start();
  get("/");
  stop();
  const std::string good = dir.read("cache.db");
  SQLite::Database(dir.path("cache.db"), SQLite::OPEN_READWRITE).exec("PRAGMA user_version = 99");
  std::string flipped = good;
  flipped[good.find("http://site.test/")] ^= 1;
  int number = 0;
  for (const auto& [content, cause] :
       std::vector<std::pair<std::string, std::string>>{{dir.read("cache.db"), "newer format 99"},
                                                        {flipped, "checksum"},
                                                        {good.substr(0, 5000), "malformed"},
                                                        {patterned(9000), "not a database"}}) {
    dir.write("cache.db", content);
    start();
    ASSERT_TRUE(eventually([&] { return proxy->errors().find("entries restored") != std::string::npos; }));
    EXPECT_THAT(proxy->errors(), testing::AllOf(HasSubstr(cause), HasSubstr("set aside")));
    EXPECT_TRUE(dir.read(++number == 1 ? "cache.db.unreadable" : concat("cache.db.unreadable-", number)) ==
                content);
    EXPECT_EQ(get("/").outcome(), "MISS");
    stop();
  }
}

TEST_F(Running, ADiskThatTakesNoMoreCostsOnlyTheSnapshot) {
  origin.handle([](Render& render) { render.reply(200, {}, patterned(500'000)); });
  start("10ms", {"prlimit", "--fsize=200000"});
  get("/");
  ASSERT_TRUE(eventually([&] { return proxy->errors().find("cannot be written") != std::string::npos; }));
  EXPECT_EQ(get("/").outcome(), "HIT");
  EXPECT_EQ(command({"purge", "--all", "--soft"}), "0 softly purged 1 entry\n");
  stop();
}

TEST_F(Running, WarmTakesUrlsAFileAndASitemapAndShowsItsProgress) {
  origin.handle([](Render& render) {
    const std::string path = render.request.target();
    render.reply(path == "/broken" ? 500 : 200, {},
                 "<urlset><url><loc>http://site.test/listed</loc></url></urlset>");
  });
  start();
  const std::string file =
      dir.write("urls", "\xEF\xBB\xBFhttp://site.test/b\r\n\r\n# a note\r\n http://site.test/c");
  EXPECT_THAT(command({"warm", "http://site.test/a", "--file", file, "--sitemap", "http://site.test/map"}),
              testing::AllOf(testing::StartsWith("0 4 stored"), HasSubstr("###] 4/4")));
  for (const char* path : {"/a", "/b", "/c", "/listed"}) EXPECT_EQ(get(path).outcome(), "HIT");
  EXPECT_THAT(command({"warm", "http://site.test/broken"}),
              testing::StartsWith("1 0 stored, 0 not cacheable, 1 failed"));
  EXPECT_THAT(command({"warm", "--file", dir.write("urls", "\n/path")}),
              HasSubstr("urls:2: expected a full URL"));
  EXPECT_THAT(command({"purge"}), testing::StartsWith("2 "));
}

TEST_F(Running, PurgeTalksToTheAdminThatIsNamedAndTakesItsFlagsAtTheirWord) {
  start();
  get("/");
  for (const Lines& words :
       {Lines{"purge", "--all=false"}, Lines{"purge", "--all=0"}, Lines{"--ttl", "1", "purge", "--all"},
        Lines{"--admin", "127.0.0.1:1", "purge", "--all"}}) {
    EXPECT_THAT(command(words), testing::StartsWith("2 ")) << words[1];
  }
  Process purge({HERDLESS_BINARY, "--admin", proxy->announced("admin: http://").text(), "purge", "--config",
                 dir.path("herdless.yaml"), "--all"});
  EXPECT_EQ(purge.wait(), 0);
  EXPECT_EQ(purge.output(), "purged 1 entry\n");
}

TEST_F(Running, AdviseGivesAFileThatPassesCheckAndTraceShowsARequestAtOnce) {
  start();
  get("/");
  const std::string admin = proxy->announced("admin: http://").text();
  Process advise({HERDLESS_BINARY, "advise", "--config", dir.path("herdless.yaml"), "--admin", admin});
  ASSERT_EQ(advise.wait(), 0);
  EXPECT_THAT(advise.output(), HasSubstr("beta: auto"));
  EXPECT_EQ(Process({HERDLESS_BINARY, "check", "--config", dir.write("new.yaml", advise.output())}).wait(),
            0);

  const Process trace({HERDLESS_BINARY, "trace", "--config", dir.path("herdless.yaml"), "--admin", admin});
  ASSERT_TRUE(eventually([&] { return get("/"), !trace.output().empty(); }));
  get("/last");
  EXPECT_TRUE(eventually(
      [&] { return trace.output().find("/last") != std::string::npos && trace.output().ends_with("\n\n"); }));
}

TEST_F(Running, WarmingNothingIsAFailure) {
  origin.handle([](Render& render) { render.reply(200, {"Cache-Control: private"}, "<urlset/>"); });
  start();
  for (const Lines& words :
       {Lines{"warm", "--sitemap", "http://site.test/map"}, Lines{"warm", "http://site.test/"},
        Lines{"warm", "--file", dir.write("urls", "# none\n")}}) {
    EXPECT_THAT(command(words), testing::StartsWith("1 0 stored"));
  }
}

}  // namespace herdless::test
