#include <gmock/gmock.h>

#include <filesystem>

#include "config/settings/units.hpp"
#include "support/samples.hpp"
#include "support/temp_dir.hpp"

namespace herdless::test {

using testing::HasSubstr;

TEST(Units, DurationsAreReadAsPeopleWriteThem) {
  const std::vector<std::pair<std::string, Duration>> cases{
      {"30", 30s},      {"30s", 30s},    {"1.5m", 90s}, {"1h30m", 90min}, {"1h 30m", 90min},
      {"250ms", 250ms}, {"2 days", 48h}, {"010", 10s},  {"0", 0s}};
  for (const auto& [text, value] : cases) EXPECT_EQ(config::parse_duration(text), value) << text;
  for (const char* text : {"", "s", "-1s", "1h30", "1,5m", "1M", ".nan", "1e3", "99999999999y"}) {
    EXPECT_FALSE(config::parse_duration(text)) << text;
  }
}

TEST(Units, SizesAreReadAsPeopleWriteThem) {
  EXPECT_EQ(config::parse_size("256MB"), 256'000'000U);
  EXPECT_EQ(config::parse_size("256 MiB"), 256U << 20U);
  EXPECT_EQ(config::parse_size("1.5g"), 3U << 29U);
  EXPECT_EQ(config::parse_size("4096"), 4096U);
  for (const char* text : {"", "MB", "-1", "1,000", "1 MB 2"}) EXPECT_FALSE(config::parse_size(text)) << text;
}

TEST(Config, AMistakeNamesTheFileLineKeyAndWhatWasExpected) {
  EXPECT_THAT(
      mistake_in("routes:\n  - path: /a\n    ttl: soon"),
      testing::AllOf(HasSubstr("f.yaml:4: routes[0].ttl: expected a duration"), HasSubstr("found `soon`")));
  EXPECT_EQ(mistake_in("defaults:\n  on_busy: queue"),
            "f.yaml:3: defaults.on_busy: expected wait, reject or fetch, found `queue` (the line is \"  "
            "on_busy: queue\")");
  EXPECT_EQ(
      mistake_in("cache:\n  max_memroy: 1G"),
      "f.yaml:3: cache.max_memroy: unknown key; did you mean `max_memory`? (the line is \"  max_memroy\")");
  EXPECT_EQ(mistake_in("workers: 1\nworkers: 2"),
            "f.yaml:3: workers: is set twice; the first is on line 2 (the line is \"workers: 2\")");
}

TEST(Config, AmbiguousOrUnsafeValuesAreRefusedWithTheirCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"defaults: {jitter: 10}", "a percentage"},
      {"defaults: {beta: .nan}", "a number"},
      {"defaults:\n  ttl:", "found nothing"},
      {"defaults:\n  cookies:\n    session:", "write []"},
      {"defaults:\n  cookies:\n    key: a, b", "write several as [a, b]"},
      {"defaults:\n\tttl: 1", R"("\tttl: 1")"},
      {"defaults:\n\u00a0 ttl: 1", R"("\u00a0 ttl")"},
      {"defaults:\n  ttl:\u00a01\n\n  # early\n  beta: 2",
       R"(continue line 3 (the line is "  ttl:\u00a01"))"},
      {"defaults:\n  ttl:\u00a01",
       R"(:3: defaults: expected `key: value` lines, with a space after each colon (the line is "  ttl:\u00a01"))"},
      {"routes:\n  - path: /a\n\u00a0\n  - path: /b", R"((the line is "\u00a0"))"},
      {"admin:\n  token: \u201cabc\u201d", R"("  token: \u201c***")"},
      {"defaults: {cookies: {ignore: [csrftoken], sesion: [a]}}", "[csrftoken], sesion"},
      {"routes:\n  - {path: /@me/*, tll: 1m}", "{path: /@me/*, tll"},
      {"defaults:\n  \u200bttl: 1", R"("  \u200bttl")"},
      {"defaults:\n  cookies:\n    session: \u2018sid\u2019", R"(session: \u2018sid\u2019)"},
      {"routes:\n  - path: *.css", "needs quotes"},
      {"routes:\n  - path: /a?b=1", "without its query"},
      {"routes:\n  - ttl: 1", "needs a `path`"},
      {"routes:\n  - path: \u201c/a\u201d", R"(\u201c/a\u201d)"},
      {"admin: {listen: '0.0.0.0:1'}", "admin.token must be set"},
      {"admin:\n  token:", "found nothing"},
      {"admin:\n  token: ${HERDLESS_TEST_UNSET}", "HERDLESS_TEST_UNSET is not set"},
      {"cache: {max_memory: 256}", "a size from 64KiB"},
      {"defaults: {origin: 'http://a/app'}", "cannot have a path"},
      {"workers: 1\rlisten: 80\r", R"(1\rlisten)"},
      {"```", "```"},
      {"workers: 1 # one\rlisten: 80\r", R"(one\rlisten)"},
      {"routes: [{path: /caf\xe9/*, cache: false}]", "not UTF-8"},
      {"routes: [{name: 'a#caf\xe9', cache: false}]", "not UTF-8"},
      {"routes:\n  -\tpath: /a\n    ttl: 1", R"(-\tpath)"},
      {"fleet: {url: 'redis://a', ca_file: /none}", "cannot use /none"},
      {"---\nworkers: 1", "second YAML document"},
      {"x-a: &a {<<: *a}\ndefaults: *a", "merges"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(mistake_in(text), HasSubstr(message)) << text;
}

TEST(Config, TypesetCharactersAreTextWhereTheyAreMeant) {
  for (const char* route : {"{path: /a, name: \u2014news}", "{path: /a, name: '\u201cNews\u201d'}"})
    EXPECT_EQ(mistake_in(concat("routes: [", route, ']')), "accepted");
}

TEST(Config, TheLineThatIsShownHoldsNoSecret) {
  for (const char* text :
       {"admin: {listen: nowhere, token: secret}", "admin: {tokn: secret}", "admin:\n  token: \"secret",
        "fleet: {lease: 0, url: 'redis://:secret@a'}", "fleet: secret@a", "fleet: redis://a?password=secret",
        "fleet: redis://:secret", "fleet: redis://:secrettoken9@a:x",
        "fleet:\n  url: redis://a\n   pass: secret", "admin:\n  token: >-\n\tsecret",
        "admin:\n  token:secret", "x-a: &a 'secret", "defaults: {origin: 'http://u:secret@a', ttl: x",
        "admin:\n  token: secret\n  token: secret"})
    EXPECT_THAT(mistake_in(text), testing::AllOf(HasSubstr("f.yaml:"), testing::Not(HasSubstr("secret"))))
        << text;
}

TEST(Config, AStrayCommaIsRefusedAndDoesNotHang) {
  EXPECT_THROW(config::parse_config(",", "f.yaml"), config::ConfigError);
}

TEST(Config, AFleetUrlTakesAUserAPasswordAndADatabaseAndIsNeverShown) {
  const fleet::Server server =
      config_with("fleet: {url: 'rediss://app:p%20w/@d@[::1]:6380/2'}").fleet.server.value();
  using Kind = fleet::Server::Kind;
  EXPECT_EQ(server, (fleet::Server{"rediss://[::1]:6380",
                                   Kind::single,
                                   {{"[::1]:6380", "[::1]", 6380}},
                                   true,
                                   "app",
                                   "p w/@d",
                                   "",
                                   2}));
  EXPECT_EQ(fleet::parse_server_url("rediss+sentinel://:p,w@a, b:1/main/2"),
            (fleet::Server{"rediss+sentinel://a, b:1",
                           Kind::sentinel,
                           {{"a:26379", "a", 26379}, {"b:1", "b", 1}},
                           true,
                           "",
                           "p,w",
                           "main",
                           2}));
  EXPECT_EQ(fleet::parse_server_url("redis+cluster://a,b/").value().seeds.size(), 2U);
  for (const char* url : {"redis://a,b", "redis+sentinel://a", "redis+cluster://a/1", "redis+other://a",
                          "redis+cluster://a,,b"})
    EXPECT_FALSE(fleet::parse_server_url(url)) << url;
  EXPECT_THAT(
      mistake_in("fleet: {url:redis://u:secret@a}") + mistake_in("fleet: {url: redis://u:a,secret@a}"),
      testing::Not(HasSubstr("secret")));
  EXPECT_THAT(mistake_in("fleet: {url: 'redis://:secret@a/b'}"),
              testing::AllOf(HasSubstr("fleet.url: expected"), testing::Not(HasSubstr("secret"))));
}

TEST(Config, RoutesInheritTheDefaultsAndMerges) {
  const config::Config config = config_with(
      "x-slow: &slow {ttl: 1h, beta: 3}\n"
      "routes:\n  - {<<: *slow, path: /a, beta: 2, cookies: {key: lang}, origin: 'http://b:81'}\n"
      "defaults: {ttl: 5, jitter: 20%, cookies: {session: []}}");
  const policy::Route& route = config.routes[0];
  EXPECT_EQ(route.ttl, 1h);
  EXPECT_EQ(route.beta, 2);
  EXPECT_EQ(route.jitter, 0.2);
  EXPECT_EQ(route.session_cookies, policy::Names());
  EXPECT_EQ(route.key_cookies, policy::Names{"lang"});
  EXPECT_EQ(config.routes[1].ttl, 5s);
  EXPECT_NE(config.origins.at(0), config.origins.at(1));
}

TEST(Config, AFileSavedOnWindowsLoadsTheSame) {
  const config::Config config =
      config::parse_config("\xEF\xBB\xBForigin: http://a\r\ndefaults:\r\n  ttl: 5s\r\n", "f.yaml");
  EXPECT_EQ(config.routes[0].ttl, 5s);
}

TEST(Config, TheEnvironmentIsReadAsTextAndNeverAsYaml) {
  setenv("HERDLESS_TEST_TOKEN", "a: [b #c", 1);
  EXPECT_EQ(config_with("admin:\n  token: x${HERDLESS_TEST_TOKEN}").admin.token, "xa: [b #c");
}

TEST(Config, ForceOnACatchAllAndAShadowedRouteAreWarnedOf) {
  EXPECT_THAT(
      config_with("routes: [{path: '/*', ttl: 1, ttl_mode: force}, {path: /a}]").warnings,
      testing::ElementsAre(HasSubstr("breaks logins and forms"), HasSubstr("routes[1]: is never used")));
}

TEST(Config, EveryShippedFileLoadsWithoutWarnings) {
  setenv("HERDLESS_ORIGIN", "http://app:3000", 1);
  size_t loaded = 0;
  for (const auto& file : std::filesystem::directory_iterator(HERDLESS_SOURCE_DIR "/config")) {
    if (file.path().extension() != ".yaml") continue;
    EXPECT_THAT(config::load_config(file.path()).warnings, testing::IsEmpty()) << file.path();
    ++loaded;
  }
  EXPECT_GE(loaded, 3U);
}

TEST(Config, TheContainersFileHasNoTtlUnlessItIsGivenOne) {
  const auto ttl = [] {
    return config::load_config(HERDLESS_SOURCE_DIR "/config/container.yaml").routes.back().ttl;
  };
  setenv("HERDLESS_ORIGIN", "http://app:3000", 1);
  unsetenv("HERDLESS_TTL");
  EXPECT_EQ(ttl(), std::nullopt);
  setenv("HERDLESS_TTL", "", 1);
  EXPECT_EQ(ttl(), std::nullopt);
  setenv("HERDLESS_TTL", "30s", 1);
  EXPECT_EQ(ttl(), 30s);
}

}  // namespace herdless::test
