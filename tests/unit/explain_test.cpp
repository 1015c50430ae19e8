#include "config/describe/explain.hpp"

#include <gmock/gmock.h>

#include <regex>

#include "config/presets/presets.hpp"

namespace herdless::test {

class ExplainOutput : public testing::Test {
 protected:
  // The padding between a name and its value becomes one space.
  static std::string of(std::string_view settings, const std::string& url,
                        const std::vector<std::string>& headers = {},
                        config::Listing listing = config::Listing::changes) {
    const config::Config site = config::parse_config(concat("origin: http://app\n", settings), "a.yaml");
    return std::regex_replace(config::explain(site, url, headers, listing), std::regex(": +"), ": ");
  }
};

TEST_F(ExplainOutput, LeadsWithTheDecisionAndListsOnlyWhatDiffersFromTheDefaults) {
  EXPECT_EQ(of("defaults: {beta: auto, jitter: 10%}\nroutes: [{path: /news/*, ttl: 90}]",
               "http://b/news/1?gclid=2"),
            "decision: shared, unless the origin refuses\n"
            "route: /news/*\n"
            "origin: http://app\n"
            "key: http://b/news/1\n"
            "\n"
            "Settings that differ from the defaults:\n"
            "ttl: 90s\n"
            "beta: auto\n"
            "\n"
            "Add --all to see every setting and the built-in lists.\n");
}

TEST_F(ExplainOutput, SaysSoWhenNoSettingDiffers) {
  EXPECT_THAT(of("", "/"), testing::HasSubstr("\n\nEvery setting of this route has its default value.\n\n"));
}

TEST_F(ExplainOutput, ShowsOnlyWhatIsAddedToABuiltInList) {
  EXPECT_THAT(of("defaults: {cookies: {ignore_also: [a, b]}, query: {ignore_also: ref}, headers: "
                 "{credentials: X-Me}}",
                 "/"),
              testing::HasSubstr("defaults:\n"
                                 "query.ignore: the built-in list, plus [ref]\n"
                                 "headers.credentials: the built-in list, plus [X-Me]\n"
                                 "cookies.ignore: the built-in list, plus [a, b]\n\n"));
}

TEST_F(ExplainOutput, ShowsAllOfAListThatReplacesABuiltInOne) {
  EXPECT_THAT(of("defaults: {cookies: {ignore: [_ga, a]}, query: {ignore: []}}", "/"),
              testing::HasSubstr("query.ignore: []\ncookies.ignore: [_ga, a]\n"));
}

TEST_F(ExplainOutput, NamesTheSettingThatMakesARequestBypassTheCache) {
  constexpr std::string_view file =
      "defaults: {query: {bypass: p}, cookies: {bypass: c}, headers: {bypass: X-H}}\n"
      "routes: [{path: /me, cache: false}]";
  using testing::StartsWith;
  EXPECT_THAT(of(file, "/me"), StartsWith("decision: bypass (route), because this route is not cached\n"));
  EXPECT_THAT(of(file, "/?p=1"),
              StartsWith("decision: bypass (query p), because the parameter is in `query.bypass`\n"));
  EXPECT_THAT(of(file, "/", {"Cookie: c=1"}),
              StartsWith("decision: bypass (cookie c), because the cookie is in `cookies.bypass`\n"));
  EXPECT_THAT(of(file, "/", {"X-H: 1"}),
              StartsWith("decision: bypass (header X-H), because `headers.bypass` covers this header\n"));
  EXPECT_THAT(of(file, "/", {"Cookie: other=1"}),
              StartsWith("decision: bypass (cookie other), unless the origin says `public`"));
}

TEST_F(ExplainOutput, LeavesOutTheBuiltInListsAndThePresetsSettingsUnlessAsked) {
  using testing::HasSubstr;
  for (const auto& [name, text] : config::presets()) {
    const std::string file = concat("preset: ", name, "\ndefaults: {cookies: {ignore: [banner]}}");
    const std::string brief = of(file, "/");
    const std::string full = of(file, "/", {}, config::Listing::all);
    for (const char* part : {"_gat,", "gclid,", "X-Goog-Iap-Jwt-Assertion", "\nroutes:\n"}) {
      EXPECT_THAT(brief, testing::Not(HasSubstr(part))) << name;
      EXPECT_THAT(full, HasSubstr(part)) << name;
    }
    EXPECT_THAT(brief, HasSubstr(concat("# preset: ", name, "\n# ")));
  }
}

TEST_F(ExplainOutput, HidesTheValueOfAHeaderThatIsSetForTheOrigin) {
  EXPECT_THAT(of("defaults: {headers: {request: {set: {X-Origin-Secret: opensesame}}}}", "/"),
              testing::HasSubstr("headers.request.set: {X-Origin-Secret: ...}\n"));
}

}  // namespace herdless::test
