#include <gmock/gmock.h>

#include <csignal>

#include "http/text/text.hpp"
#include "support/process.hpp"
#include "support/test_origin.hpp"

namespace herdless::test {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

TEST(CommandLine, RunsFromFlagsAndDrainsOnASignal) {
  for (const int number : {SIGTERM, SIGINT}) {
    TestOrigin origin;
    Process proxy({HERDLESS_BINARY, "--origin", origin.url(), "--listen", "127.0.0.1:0", "--admin", "off",
                   "--ttl", "30", "--beta", "2", "--stale-while-revalidate", "1m"});
    origin.gate.close();
    Wire client(proxy.announced());
    client.send(request_text("/"));
    ASSERT_TRUE(eventually([&] { return origin.renders() == 1; }));
    proxy.signal(number);
    ASSERT_TRUE(eventually([&] { return proxy.errors().find("draining") != std::string::npos; }));
    origin.gate.open();
    EXPECT_EQ(client.response().header("Cache-Status"), "herdless; fwd=uri-miss; stored");
    client.close();
    EXPECT_EQ(proxy.wait(), 0);
    EXPECT_THAT(proxy.output(), HasSubstr(R"("outcome":"miss")"));
  }
}

TEST(CommandLine, CheckExitsWithZeroOrTwo) {
  const TempDir dir;
  EXPECT_EQ(
      Process({HERDLESS_BINARY, "check", "--config", HERDLESS_SOURCE_DIR "/config/minimal.yaml"}).wait(), 0);
  Process typo({HERDLESS_BINARY, "check", "--config", dir.write("a.yaml", "orign: http://a\n")});
  EXPECT_EQ(typo.wait(), 2);
  EXPECT_THAT(typo.errors(), HasSubstr("a.yaml:1: orign: unknown key; did you mean `origin`?"));
  Process missing({HERDLESS_BINARY, "check", "--config", dir.path("none.yaml")});
  EXPECT_EQ(missing.wait(), 2);
  EXPECT_THAT(missing.errors(), HasSubstr("No such file"));
}

TEST(CommandLine, CheckFindsThePathsThatAStartWouldFailOn) {
  const TempDir dir;
  for (const char* setting : {"log: {access: ", "cache: {snapshot: "}) {
    const std::string file = dir.write("a.yaml", concat("origin: http://127.0.0.1:1\nlisten: 127.0.0.1:0\n",
                                                        setting, dir.path("no/file"), '}'));
    Process check({HERDLESS_BINARY, "check", "--config", file});
    Process run({HERDLESS_BINARY, "--config", file});
    EXPECT_EQ(check.wait(), 2);
    EXPECT_NE(run.wait(), 0);
    EXPECT_THAT(run.errors(), HasSubstr(check.errors().substr(std::string("herdless: ").size())));
  }
}

TEST(CommandLine, APresetIsAFlagAndExplainShowsIt) {
  Process explain({HERDLESS_BINARY, "explain", "--preset", "wordpress", "http://b/wp-admin/"});
  EXPECT_EQ(explain.wait(), 0);
  EXPECT_THAT(explain.output(), AllOf(ContainsRegex("preset: +wordpress"), HasSubstr("bypass (route")));
  Process typo({HERDLESS_BINARY, "--origin", "http://127.0.0.1:1", "--preset", "drupel"});
  EXPECT_EQ(typo.wait(), 2);
  EXPECT_THAT(typo.errors(), AllOf(HasSubstr("--preset"), HasSubstr("mediawiki")));
}

TEST(CommandLine, ABadFlagIsNamed) {
  Process proxy({HERDLESS_BINARY, "--origin", "http://127.0.0.1:1", "--ttl", "soon"});
  EXPECT_EQ(proxy.wait(), 2);
  EXPECT_THAT(proxy.errors(), HasSubstr("--ttl: expected a duration"));
  EXPECT_EQ(Process({HERDLESS_BINARY}).wait(), 2);
  EXPECT_EQ(Process({HERDLESS_BINARY, "--version"}).wait(), 0);
}

TEST(CommandLine, APortInUseIsAnErrorThatNamesIt) {
  const TestOrigin origin;
  Process proxy({HERDLESS_BINARY, "--origin", origin.url(), "--listen", origin.address().text()});
  EXPECT_EQ(proxy.wait(), 1);
  EXPECT_THAT(proxy.errors(), HasSubstr("cannot listen on " + origin.address().text()));
}

TEST(CommandLine, ExplainShowsTheRouteTheKeyAndTheSettings) {
  const TempDir dir;
  const std::string file = dir.write("a.yaml", "origin: http://a\nroutes: [{path: /news/*, ttl: 90}]\n");
  Process explain({HERDLESS_BINARY, "explain", "--config", file, "--header", "Cookie: id=1",
                   "http://b/news/1?gclid=2&p=3"});
  EXPECT_EQ(explain.wait(), 0);
  EXPECT_THAT(explain.output(), AllOf(ContainsRegex("route: +/news/\\*"), HasSubstr(" http://b/news/1?p=3\n"),
                                      HasSubstr("bypass (cookie id)"), ContainsRegex("ttl: +90s")));
}

TEST(CommandLine, ExplainPrintsTheBuiltInListsOnlyWhenAsked) {
  Process brief({HERDLESS_BINARY, "explain", "--preset", "django"});
  EXPECT_EQ(brief.wait(), 0);
  EXPECT_THAT(brief.output(), AllOf(testing::StartsWith("decision:"), testing::Not(HasSubstr("_gat"))));
  Process full({HERDLESS_BINARY, "explain", "--preset", "django", "--all"});
  EXPECT_EQ(full.wait(), 0);
  EXPECT_THAT(full.output(), AllOf(testing::StartsWith("decision:"), HasSubstr("_gat")));
}

}  // namespace herdless::test
