#include "admin/advice.hpp"

#include <gmock/gmock.h>

#include "app/site_builder.hpp"

namespace herdless::test {

TEST(Advice, EverySuggestionIsYamlThatLoadsWhateverTheClientsSent) {
  observe::Metrics metrics(1);
  const auto site = app::build_site(
      config::parse_config("origin: http://127.0.0.1:1\ndefaults: {query: {bypass: [a, b]}}\n"
                           "routes: [{path: '*.css', host: a.test, origin: 'http://127.0.0.1:2'}]",
                           "test.yaml"),
      metrics, {});
  size_t suggestions = 0;
  for (size_t reason = 1; reason < policy::reason_count; ++reason) {
    for (const policy::Route& route : site->routes) {
      const observe::CauseCount cause{
          static_cast<policy::Reason>(reason), "a\"]: [", 1,
          reason % 2 == 0 ? "http://a.test/\"x\":[${A}" : "http://a.test/\"x\":[{A}"};
      const admin::Advice advice = admin::advise(cause, *site, route, {});
      if (advice.yaml.empty()) continue;
      const std::string origin =
          advice.yaml.starts_with("origin:") ? "\n  url: http://a" : "\norigin: http://a";
      EXPECT_NO_THROW(config::parse_config(advice.yaml + origin, "advice.yaml")) << advice.yaml;
      EXPECT_TRUE(advice.yaml.find("force") == std::string::npos || !advice.warning.empty());
      ++suggestions;
    }
  }
  EXPECT_GT(suggestions, 20U);
}

}  // namespace herdless::test
