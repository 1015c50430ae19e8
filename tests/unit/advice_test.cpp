#include "admin/advice.hpp"

#include <gmock/gmock.h>

#include "advice/advice.hpp"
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

// Gives a survey the renders that a test describes, one a second.
class Blaming : public testing::Test {
 protected:
  using FieldList = std::vector<std::pair<std::string, std::string>>;

  void render(const std::string& target, const std::string& cookies, const std::string& text,
              const std::string& cache_control = "max-age=60", const FieldList& asked = {},
              const FieldList& answered = {}) {
    observe::RenderSample sample;
    sample.request = {"http", {"GET", target, 11, {}}, 1, now_ += 1s};
    http::Fields& fields = sample.request.head.fields;
    fields.add("Host", "site.test");
    if (!cookies.empty()) fields.add("Cookie", cookies);
    for (const auto& [name, value] : asked) fields.add(name, value);
    sample.answer = http::ResponseHead::with_status(200);
    sample.answer.fields.add("Content-Type", "text/html");
    sample.answer.fields.add("Cache-Control", cache_control);
    for (const auto& [name, value] : answered) sample.answer.fields.add(name, value);
    sample.body = concat("<p>This page is for ", text, " and ends here</p>");
    observe::SampleQueue::Batch batch;
    batch.requests.push_back(sample.request);
    batch.renders.push_back(std::move(sample));
    survey_.add(batch, size_t{1} << 24U);
  }
  // Returns the advised file, followed by the warnings.
  std::string advised(const std::string& more = "") const {
    const advice::Advice given =
        advice::advise(survey_, config::parse_config("origin: http://127.0.0.1:1\n" + more, "test.yaml"), {});
    std::string text = given.config;
    for (const advice::Finding& finding : given.findings) {
      if (finding.level == advice::Finding::Level::warning) append(text, finding.text, '\n');
    }
    return text;
  }
  static auto has(const std::string& text) { return testing::HasSubstr(text); }
  static auto blames_nothing() {
    return testing::Not(testing::AnyOf(has("bypass"), has("key:"), has("personal")));
  }

 private:
  advice::Survey survey_;
  Time now_;
};

TEST_F(Blaming, CookiesThatOnlyComeWithASessionAreNotBlamed) {
  for (int i = 0; i < 8; ++i) {
    render("/", "", "guests");
    render("/", concat("sid=a-long-secret-", i, "; _ga=GA1.", i, "; tab=1"), "members");
  }
  EXPECT_THAT(advised(), blames_nothing());
  EXPECT_THAT(advised("defaults: {cookies: {session: [sid]}}"), blames_nothing());
}

TEST_F(Blaming, ASessionsTokenIsNotPutDownToTheSameBrowsersOtherCookies) {
  for (int i = 0; i < 12; ++i) {
    render("/", "", concat("a1B2c3D4e", i));
    render("/", concat("sid=a-long-secret-", i, "; _ga=GA1.", i % 3), concat("f5G6h7J8k", i % 3));
  }
  EXPECT_THAT(advised(), blames_nothing());
}

TEST_F(Blaming, AThirdPartyCookieThatAloneChangesAPageIsFound) {
  for (int i = 0; i < 8; ++i) {
    render("/", "", "guests");
    render("/", concat("_ga=GA1.1.1234567890.", i), "regulars");
  }
  EXPECT_THAT(advised(), testing::AllOf(has("bypass: [_ga]"), has("it goes by cookie _ga.")));
}

TEST_F(Blaming, CookiesThatOnlyComeTogetherAreAllKeptFromAPublicPage) {
  for (int i = 0; i < 8; ++i) {
    render("/", "", "guests", "public, max-age=60");
    render("/", concat("a=a-long-secret-", i, "; b=1; _ga=GA1.", i), "members", "public, max-age=60");
  }
  EXPECT_THAT(advised(), testing::AllOf(has("bypass: [a, b]"), has("it goes by cookie a or cookie b.")));
}

TEST_F(Blaming, ALanguageDoesNotHideALoginThatAlwaysComesWithIt) {
  for (int i = 0; i < 8; ++i) {
    render("/", "", "guests", "public, max-age=60");
    render("/", "lang=de", "Gaeste", "public, max-age=60");
    render("/", concat("lang=de; q7=a-long-secret-", i), "Mitglieder", "public, max-age=60");
  }
  EXPECT_THAT(advised(), testing::AllOf(has("bypass: [q7]"), has("key: [lang]")));
}

TEST_F(Blaming, AnEditIsNotPutDownToTheNextVisitor) {
  for (int i = 0; i < 3; ++i) render("/", "", "old readers", "max-age=60", {{"User-Agent", "one"}});
  for (int i = 0; i < 3; ++i) render("/", concat("_ga=GA1.", i), "new readers");
  EXPECT_THAT(advised(), blames_nothing());
  render("/", "", "new readers", "max-age=60", {{"User-Agent", "another"}});
  EXPECT_THAT(advised(), blames_nothing());
}

TEST_F(Blaming, AValueThatEveryonesPageShowsIsNoEcho) {
  const std::string words = "those who dismiss the banner at the top";
  for (int i = 0; i < 4; ++i) render("/", "", concat(words, " with nonce a1B2c3D4e", i));
  render("/", "cookieconsent_status=dismiss", words + " with nonce a1B2c3D4e7", "max-age=60",
         {{"X-Any", words}, {"User-Agent", words}});
  EXPECT_THAT(advised(), blames_nothing());
}

TEST_F(Blaming, PagesThatAreNeverCachedAreNoEvidence) {
  for (int i = 0; i < 8; ++i) {
    for (const bool has_token : {false, true}) {
      const std::string cookies = has_token ? "csrftoken=a1B2c3D4e5F6g7H8" : "";
      const std::string text = has_token ? "a1B2c3D4e5F6g7H8" : "newcomers";
      const FieldList asked = has_token ? FieldList{{"X-Part", "1"}} : FieldList();
      render("/admin/login/", cookies, text, "max-age=60", asked);
      render("/basket/", cookies, text, "private", asked);
      render("/form/", cookies, text, "max-age=60", {}, {{"Set-Cookie", "csrftoken=a"}});
      render("/", cookies, "everyone");
    }
  }
  EXPECT_THAT(advised("preset: django\nmode: observe"),
              testing::AllOf(blames_nothing(), testing::Not(has("csrftoken"))));
}

TEST_F(Blaming, ACookieThatChangesOnlyAPrivatePageIsNotIgnoredEither) {
  for (int i = 0; i < 8; ++i) {
    render("/", "", "everyone"), render("/", "cart=1", "everyone");
    render("/basket", "", "nobody", "private"), render("/basket", "cart=1", "a buyer", "private");
  }
  EXPECT_THAT(advised(), testing::Not(has("cart")));
}

TEST_F(Blaming, ASessionIsNotBypassedWhereVaryAlreadyKeepsItApart) {
  for (int i = 0; i < 8; ++i) {
    render("/", "", "guests", "public, max-age=60", {}, {{"Vary", "Cookie"}});
    render("/", concat("sid=a-long-secret-", i), "members", "public, max-age=60", {}, {{"Vary", "Cookie"}});
  }
  EXPECT_THAT(advised(), blames_nothing());
}

TEST_F(Blaming, AHeaderThatIsOnlyInDoubtChangesTheFileAfterATrialAndNotWhileCaching) {
  render("/", "", "a1B2c3D4e1");
  render("/", "", "a1B2c3D4e2", "max-age=60", {{"X-Any", "1"}});
  EXPECT_THAT(advised("mode: observe"), has("key: [x-any]"));
  EXPECT_THAT(advised(), blames_nothing());
}

}  // namespace herdless::test
