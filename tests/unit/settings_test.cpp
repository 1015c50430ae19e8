#include <gmock/gmock.h>

#include <regex>

#include "admin/json.hpp"
#include "config/describe/digest.hpp"
#include "config/describe/explain.hpp"
#include "config/describe/reference.hpp"
#include "config/settings/table.hpp"
#include "config/settings/types.hpp"
#include "support/certificate.hpp"
#include "support/samples.hpp"

namespace herdless::test {

TEST(Settings, TheSchemaTheCommentedFileAndTheManualAreThoseOfTheTable) {
  const auto files = config::reference_files(HERDLESS_SOURCE_DIR);
  EXPECT_EQ(files.size(), 4U);
  for (const auto& [path, text] : files)
    EXPECT_EQ(read_file(HERDLESS_SOURCE_DIR "/" + path), text) << "run scripts/reference";
}

// Makes a file that has every key of the shipped schema, set to the schema's own default or example.
class Schema : public testing::Test {
 protected:
  using Json = admin::Json;

  Json example_of(const Json& node, const std::string& path) {
    if (node.contains("examples")) return node["examples"][0];
    if (node.contains("default") && path != "listen") return node["default"];
    if (node.contains("$ref"))
      return example_of(schema.at(Json::json_pointer(node["$ref"].get<std::string>().substr(1))), path);
    if (node.contains("anyOf")) return example_of(node["anyOf"].back(), path);
    if (node.contains("items")) return Json::array({example_of(node["items"], path + "[]")});
    Json object;
    for (const auto& member : node.at("properties").items()) {
      const std::string key = concat(path, path.empty() ? "" : ".", member.key());
      paths.insert(key);
      if (member.key() != "sitemap") object[member.key()] = example_of(member.value(), key);
    }
    return object;
  }

  const Json schema = Json::parse(read_file(HERDLESS_SOURCE_DIR "/config/schema.json"));
  std::set<std::string> paths;
};

TEST_F(Schema, TheLoaderTakesEachOfItsKeysInItsPlaceAndItLacksNone) {
  const Certificate certificate{"DNS:a.test"};
  const TempDir dir;
  setenv("HERDLESS_TOKEN", "a", 1);
  setenv("PURGE_TOKEN", "a", 1);
  std::string text =
      std::regex_replace(example_of(schema, "").dump(), std::regex("(cert|ca)\\.pem"), certificate.cert);
  text = std::regex_replace(text, std::regex("\"key\\.pem"), '"' + certificate.key);
  text = std::regex_replace(text, std::regex("down\\.html"), dir.write("down.html", "Back soon"));
  const config::Config loaded = config::parse_config(text, "example.yaml");
  unsetenv("PURGE_TOKEN");
  unsetenv("HERDLESS_TOKEN");
  EXPECT_TRUE(loaded.listen.at(0).certificates.at(0));
  EXPECT_EQ(loaded.routes[0].name, "news");

  const config::Table table;
  for_each_setting(table.root, [&](const std::string& path, const config::Setting&) {
    EXPECT_TRUE(paths.contains(path)) << path;
    if (path.starts_with("defaults.")) {
      EXPECT_TRUE(paths.contains("routes[]." + path.substr(9))) << path;
    }
  });
}

TEST(Settings, TheDefaultsAreThoseOfTheFirstRelease) {
  const config::Config& all = config::defaults();
  const net::Limits& limits = all.limits;
  EXPECT_THAT((std::array{limits.max_target, limits.max_request_head, limits.max_response_head,
                          limits.max_fields, limits.max_chunk_line, limits.max_trailers,
                          limits.max_request_body >> 30U, limits.max_connections}),
              testing::ElementsAre(16384, 65536, 262144, 500, 4096, 16384, 64, 100'000));
  EXPECT_THAT((std::array{limits.head_timeout, limits.body_timeout, limits.send_timeout, limits.idle_timeout,
                          limits.stream_timeout, limits.drain_timeout, all.disk.interval}),
              testing::ElementsAre(10s, 60s, 60s, 75s, 1h, 30s, 30s));
  EXPECT_THAT((std::array{all.cache.max_memory >> 20U, all.cache.max_object >> 20U, all.cache.max_variants,
                          all.cache.max_waiters, all.workers}),
              testing::ElementsAre(256, 16, 64, 50'000, 0));
  EXPECT_EQ(all.origins.at(0), (origin::Settings{{}, 64, 10'000, 2s, 60s, 4s, "", true}));
  EXPECT_EQ(all.fleet, (fleet::Settings{std::nullopt, "herdless:", 100ms, 3s, ""}));
  EXPECT_EQ(all.log, (observe::LogSettings{"stdout", observe::LogSettings::Format::json}));
  EXPECT_EQ(all.listen.at(0).address.text() + ' ' + all.admin.listen.value().text(),
            "127.0.0.1:8080 127.0.0.1:9901");
  EXPECT_TRUE(all.admin.listen_is_default);
  EXPECT_THAT(
      std::regex_replace(config::explain(all, "/", {}, config::Listing::all), std::regex("\\s+"), " "),
      testing::HasSubstr(
          "cache: true ttl: not set ttl_mode: override not_found_ttl: 10s heuristic: "
          "false beta: 1 early_window: 50% "
          "jitter: 10% stale_while_revalidate: 0s (unless the origin says otherwise) "
          "stale_if_error: 5m (unless the origin says otherwise) "
          "on_busy: wait wait_timeout: 1m max_concurrency: off long_poll: false "
          "on_write: purge revalidate: true compress: true max_ttl: not set browser_ttl: not set "
          "redirect: not set error_page: not set split_mobile: false esi: false "
          "query.ignore: [utm_*, gclid, "));
}

// These are what release 0.1.0 stored with its pages.
TEST(Settings, AReleasedFileKeepsItsDigest) {
  const std::map<std::string, uint64_t> released{
      {"ttl: 5s, beta: 2, ttl_mode: fallback", 0x86398e0441d14d3},
      {"cache: false", 0x7e9adb7edbf228a1},
      {"ttl_mode: force", 0x6ca0ca3642ff2cce},
      {"compress: false", 0x576934b10ee8f758},
      {"query: {ignore: [b, a], bypass: c}", 0xa427b44fed648c89},
      {"headers: {credentials: A, forward: []}", 0x63540f98edf26ae7},
      {"cookies: {ignore: a, session: [s, r], key: k}", 0x804c3946efd15348},
  };
  for (const auto& [route, digest] : released) EXPECT_EQ(routes_of(route).back().rules, digest) << route;
}

TEST(Settings, ANewOneChangesTheDigestOnlyIfItAffectsSharingAndLeavesItsDefault) {
  config::Table table;
  const uint64_t before = digest_of(table.route_settings);
  bool splits = false;
  bool logs = false;
  std::vector<config::Setting>& keys = *table.route_settings.keys;
  keys.push_back({"splits", config::flag(splits), "true", "", config::Sharing::affected});
  keys.push_back({"logs", config::flag(logs), "true", "", config::Sharing::unaffected});
  apply_defaults(table.route_settings);
  logs = false;
  EXPECT_EQ(digest_of(table.route_settings), before);
  splits = false;
  EXPECT_NE(digest_of(table.route_settings), before);

  keys.push_back({"silent", config::flag(logs), "true", ""});
  EXPECT_THROW(digest_of(table.route_settings), std::logic_error);
}

}  // namespace herdless::test
