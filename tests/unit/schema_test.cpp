#include <gmock/gmock.h>

#include <regex>

#include "admin/advice.hpp"
#include "admin/json.hpp"
#include "app/site_builder.hpp"
#include "support/certificate.hpp"
#include "support/samples.hpp"

namespace herdless::test {

// Makes a file that has every key of the schema, set to the schema's own example.
class Schema : public testing::Test {
 protected:
  using Json = admin::Json;

  Json example_of(const Json& node, const std::string& path) {
    if (node.contains("examples")) return node["examples"][0];
    if (node.contains("$ref"))
      return example_of(schema.at(Json::json_pointer(node["$ref"].get<std::string>().substr(1))), path);
    if (node.contains("enum")) return node["enum"].at(choice % node["enum"].size());
    if (node.contains("anyOf")) return example_of(node["anyOf"].back(), path);
    if (node.contains("items")) return Json::array({example_of(node["items"], path + "[0]")});
    Json object;
    for (const auto& member : node.at("properties").items()) {
      const std::string key = concat(path, path.empty() ? "" : ".", member.key());
      keys.insert(key);
      EXPECT_TRUE(member.value().contains("description")) << key;
      if (member.key() != "sitemap") object[member.key()] = example_of(member.value(), key);
    }
    return object;
  }

  app::Config load_example() {
    std::string text = example_of(schema, "").dump();
    text = std::regex_replace(text, std::regex("(cert|ca)\\.pem"), certificate.cert);
    return app::parse_config(std::regex_replace(text, std::regex("\"key\\.pem"), '"' + certificate.key),
                             "example.yaml");
  }

  const Json schema = Json::parse(read_file(HERDLESS_SOURCE_DIR "/config/schema.json"));
  const Certificate certificate{"DNS:a.test"};
  std::set<std::string> keys;
  size_t choice = 0;
};

TEST_F(Schema, ItHasExactlyTheLoadersKeysAndTheLoaderTakesItsValues) {
  for (; choice < 3; ++choice) {
    const std::set<std::string> of_the_loader = load_example().known_keys;
    EXPECT_THAT(keys, testing::ContainerEq(of_the_loader));
  }
}

TEST_F(Schema, TheReferenceHasExactlyItsKeysAndTheCommentedFileShowsThem) {
  load_example();
  std::set<std::string> leaves;
  const std::string commented = read_file(HERDLESS_SOURCE_DIR "/config/full.yaml");
  for (const std::string& key : keys) {
    EXPECT_THAT(commented, testing::HasSubstr(key.substr(key.rfind('.') + 1) + ':'));
    const bool is_section = keys.upper_bound(key + '.') != keys.lower_bound(key + '/') ||
                            keys.upper_bound(key + '[') != keys.lower_bound(key + '\\');
    const std::string name = std::regex_replace(
        std::regex_replace(key, std::regex("^(defaults|routes\\[0\\])\\."), ""), std::regex("\\[0\\]"), "[]");
    if (!is_section) leaves.insert(name);
  }
  const std::string manual = read_file(HERDLESS_SOURCE_DIR "/docs/configuration.md") +
                             read_file(HERDLESS_SOURCE_DIR "/docs/limits.md");
  std::set<std::string> documented;
  const std::regex row("\n\\| `([a-z_.\\[\\]]+)` \\|");
  for (std::sregex_iterator match(manual.begin(), manual.end(), row); match != std::sregex_iterator();
       ++match)
    documented.insert((*match)[1]);
  for (const char* other :
       {"listen", "listen[].tls", "origin", "routes", "defaults", "warm", "override", "fallback", "force"})
    documented.erase(other);
  EXPECT_THAT(documented, testing::ContainerEq(leaves));
}

TEST(Advice, EverySuggestionIsYamlThatLoadsWhateverTheClientsSent) {
  observe::Metrics metrics(1);
  const auto site = app::build_site(
      app::parse_config("origin: http://127.0.0.1:1\ndefaults: {query: {bypass: [a, b]}}\n"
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
      if (advice.yaml.empty() || cause.reason == policy::Reason::cookie)
        continue;  // that one has a placeholder
      const std::string origin =
          advice.yaml.starts_with("origin:") ? "\n  url: http://a" : "\norigin: http://a";
      EXPECT_NO_THROW(app::parse_config(advice.yaml + origin, "advice.yaml")) << advice.yaml;
      EXPECT_TRUE(advice.yaml.find("force") == std::string::npos || !advice.warning.empty());
      ++suggestions;
    }
  }
  EXPECT_GT(suggestions, 20U);
}

}  // namespace herdless::test
