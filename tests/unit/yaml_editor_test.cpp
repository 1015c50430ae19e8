#include "advice/yaml_editor.hpp"

#include <gmock/gmock.h>

#include "config/config.hpp"

namespace herdless::test {

TEST(YamlEditing, OnlyTheLinesThatMustChangeDo) {
  advice::YamlEditor file(
      "# Ours\r\norigin: ${APP}  # the app\r\ndefaults:\r\n    ttl: 5s\r\n\r\n# Last\r\nroutes:\r\n# "
      "First\r\n- path: /a\r\n  cache: false\r\n");
  file.set({"defaults", "cookies", "key"}, "[a]", "Why\nand \x1b");
  file.add_to_list({"defaults", "cookies", "key"}, {"b"}, "");
  file.add_route(0, "{path: /z}", "Before");
  file.add_route(std::nullopt, "{path: /y}", "");
  EXPECT_EQ(file.text(),
            "# Ours\norigin: ${APP}  # the app\ndefaults:\n    ttl: 5s\n    cookies:\n      # Why\n      # "
            "and ?\n      key: [a, b]\n\n"
            "# Last\nroutes:\n# Before\n- {path: /z}\n# First\n- path: /a\n  cache: false\n- {path: /y}\n");
}

TEST(YamlEditing, EveryWayToWriteAFileGivesTheSameSettings) {
  for (
      const char* text :
      {"origin: http://a\ndefaults: {ttl: 5s, cookies: {key: a}}\nroutes: [{path: '*.css'}]",
       R"({"origin": {"url": "http://a"}, "defaults": {"ttl": "5s", "cookies": {"key": ["a"]}}, "routes": [{"path": "*.css"}]})",
       "\xEF\xBB\xBF---\nx-all: &all\n  ttl: 5s\n  cookies: {key: [a]}\norigin: [http://a]\ndefaults: "
       "*all\nroutes: {path: '*.css'}\n...\n",
       "x-all: &all {cookies: {key: [a]}}\norigin:\n  url: http://a\ndefaults:\n  <<: *all\n  ttl: "
       "5s\nroutes: [\n  {path: '*.css'},\n]\n",
       "  origin: http://a\n  defaults:\n    cookies:\n      key:\n      - a\n    ttl: 5s\n  routes:\n    "
       "-\n      path: '*.css'\n"}) {
    advice::YamlEditor file(text);
    file.set({"origin", "max_concurrency"}, "7", "a");
    file.add_to_list({"defaults", "cookies", "key"}, {"b"}, "b");
    file.add_route(0, "{path: /first}", "c");
    file.set({"mode"}, "cache", "d");
    const config::Config config = config::parse_config(file.text(), "test.yaml");
    EXPECT_EQ(config.origins.back().max_concurrency, 7U) << file.text();
    EXPECT_EQ(config.routes.back().ttl, 5s);
    EXPECT_THAT(config.routes.back().key_cookies, testing::ElementsAre("a", "b"));
    EXPECT_EQ(config.routes[0].name + config.routes[1].name, "/first*.css");
  }
}

TEST(YamlEditor, AListOfLinesKeepsItsComments) {
  advice::YamlEditor file("a:\n  - b  # why\n  # and\n  - c\nd: 1\n");
  file.add_to_list({"a"}, {"e"}, "New");
  EXPECT_EQ(file.text(), "a:\n  - b  # why\n  # and\n  - c\n  # New\n  - e\nd: 1\n");
}

}  // namespace herdless::test
