#include <gmock/gmock.h>

#include "config/presets/presets.hpp"
#include "support/samples.hpp"
#include "support/temp_dir.hpp"

namespace herdless::test {

using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

TEST(SiteConfig, AFormFromAnotherToolGetsTheRightOne) {
  for (const auto& [text, message] : Cases{
           {"routes:\n  - path: \"/account/*\n    cache: false\n", "f.yaml:3"},
           {"routes:\n  - host: 'a.test\n    cache: false\n", "f.yaml:3"},
           {"routes: [{path: \"/a\\nb\"}]", "line break"},
           {"routes: [{path: '*.{css,js}'}]", R"(["*.css", "*.js"])"},
           {"routes: [{path: '^/api/.*$'}]", "\"/api/*\""},
           {"routes: [{path: '/a, /b'}]", "write several as"},
           {"routes: [{host: .a.test}]", "\"*.a.test\""},
           {"routes: [{path: []}]", "at least one"},
           {"defaults: {query: {ignore: ['*', '!page']}}", "keep: [page]"},
           {"defaults: {redirect: 'https://$host'}", "path and query are kept"},
           {"defaults: {redirect: example.com}", "https://example.com"},
           {"defaults: {error_page: /no/such.html}", "No such file"},
           {"defaults: {headers: {response: {set: {Content-Length: 1}}}}", "looks after"},
           {"defaults: {headers: {response: {remove: ['*']}}}", "looks after"},
           {"defaults: {headers: {response: {set: {'A B': c}}}}", "not the name of a header"},
           {"defaults: {headers: {response: {set: {A: \"b\\r\\nC: d\"}}}}", "line break"},
           {"purge: {soft: true}", "needs `allow` or `token`"},
           {"routes: [{path: /a, origin: {max_concurrency: 2}}]", "its own `max_concurrency`"},
           {"routes: " + std::string(1'000'000, '['), "more than 200000"},
           {"routes: " + std::string(5000, '[') + std::string(5000, ']'), "nested more than"},
       })
    EXPECT_THAT(mistake_in(text), HasSubstr(message)) << text.substr(0, 80);
}

TEST(SiteConfig, RoutesMatchListsSchemesAndLiteralStars) {
  const policy::Routes routes = routes_of("", R"(routes:
  - {name: star, path: /shop/%2A}
  - {name: files, path: ["*.css", "*.js"], host: [a.test, "*.b.test"]}
  - {name: plain, scheme: http, host: a.test})");
  for (const auto& [url, name] : Cases{{"https://a.test/shop/*", "star"},
                                       {"https://a.test/shop/%2a", "star"},
                                       {"https://a.test/shop/cart", "default"},
                                       {"https://a.test/x.js", "files"},
                                       {"http://www.b.test/x.css", "files"},
                                       {"http://c.test/x.css", "default"},
                                       {"http://a.test/", "plain"},
                                       {"https://a.test/", "default"}})
    EXPECT_EQ(routes.find(http::parse_url(url).value()).name, name) << url;
}

TEST(SiteConfig, ARuleThatCouldShareAPersonalPageIsWarnedOf) {
  for (const auto& [text, message] : Cases{
           {"defaults: {headers: {ignore_vary: [Cookie]}}", "ignore_vary has Cookie"},
           {"defaults: {headers: {ignore_vary: [X-User]}}", "ignore_vary has X-User"},
           {"defaults: {headers: {request: {set: {Authorization: a}}}}", "sets Authorization"},
           {"defaults: {headers: {response: {set: {Cache-Control: 'public, max-age=60'}}}}",
            "personal pages too"},
           {"defaults: {headers: {response: {remove: [Cache-*]}}}", "personal pages too"},
           {"preset: wordpress\nroutes: [{path: /wp-admin/*, cache: true}]", "has personal pages"},
           {"preset: wordpress\nroutes: [{path: /a, cookies: {bypass: []}}]", "marks personal pages"},
           {"preset: rails\nroutes: [{path: /a, headers: {key: [Origin]}}]", "Cookie in headers.key"},
           {"preset: laravel\nroutes: [{path: /a, headers: {key: []}}]", "Authorization in headers.key"},
           {"preset: nextjs\ndefaults: {ttl: 30s}", "the preset has no `ttl`"},
           {"defaults: {headers: {ignore: [X-*]}}", "headers.ignore has X-*"},
           {"routes: [{path: [/a/*, /b]}, {path: [/a/account, /c]}]", "never used for \"/a/account"},
           {"routes: [{path: /a/*}, {path: /a/b/*}]", "never used: the earlier route /a/*"},
           {"routes: [{path: '*.css'}, {path: '*.js'}, {path: [/a.css, /a.js], host: a.test}]", "never used"},
       })
    EXPECT_THAT(config_with(text).warnings, testing::Contains(HasSubstr(message))) << text;
  for (const char* harmless :
       {"defaults: {headers: {ignore_vary: [User-Agent], response: {set: {Cache-Control: no-store}}}}",
        "routes: [{path: /a/b/*}, {path: /a/*}]", "routes: [{scheme: http}, {path: /a}]",
        "routes: [{host: a.test}, {path: /a}]"})
    EXPECT_THAT(config_with(harmless).warnings, testing::IsEmpty()) << harmless;
}

TEST(SiteConfig, TheManualsExamplesLoadWithoutAWarning) {
  for (const char* name : {"fragments", "migrating", "presets", "purging", "rules"}) {
    const std::string page = read_file(concat(HERDLESS_SOURCE_DIR "/docs/", name, ".md"));
    constexpr std::string_view fence = "```yaml\n";
    ASSERT_THAT(page, HasSubstr(fence));
    for (size_t at = page.find(fence); at != std::string::npos; at = page.find(fence, at)) {
      at += fence.size();
      const std::string example = page.substr(at, page.find("```", at) - at);
      const bool is_whole = example.find("origin:") != std::string::npos;
      EXPECT_THAT((is_whole ? config::parse_config(example, name) : config_with(example)).warnings,
                  testing::IsEmpty());
    }
  }
}

TEST(Presets, EachLoadsWithoutAWarning) {
  EXPECT_EQ(config::presets().size(), 11U);
  for (const auto& [name, text] : config::presets())
    EXPECT_THAT(config_with(concat("preset: ", name)).warnings, testing::IsEmpty()) << name;
}

TEST(Presets, AFileAddsToOneAndOverridesIt) {
  const config::Config site = config_with(R"(
defaults: {ttl: 7m, cookies: {bypass: [member], ignore: [banner]}, headers: {credentials: [X-Cart]}}
purge: {soft: true}
routes: [{name: other, host: other.test, ttl: 9m}]
preset: wordpress)");
  EXPECT_THAT(site.warnings, testing::IsEmpty());
  EXPECT_TRUE(site.purge.is_on && site.purge.soft && !site.purge.allow.empty());
  EXPECT_EQ(Sample(site.routes, "/").request.route->ttl, 7min);
  EXPECT_EQ(Sample(site.routes, "/", {"Host: other.test"}).request.route->ttl, 9min);
  for (const char* cookie : {"Cookie: member=1", "Cookie: wordpress_logged_in_0=1"})
    EXPECT_TRUE(Sample(site.routes, "/", {cookie}).request.bypass) << cookie;
  EXPECT_FALSE(Sample(site.routes, "/", {"Cookie: _ga=1; banner=2"}).request.credentials);
  for (const char* header : {"Authorization: a", "X-Cart: b"})
    EXPECT_TRUE(Sample(site.routes, "/", {header}).request.credentials) << header;
  EXPECT_TRUE(Sample(site.routes, "/wp-admin/", {"Host: other.test"}).request.bypass);
}

}  // namespace herdless::test
