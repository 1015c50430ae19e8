#include "support/proxy_test.hpp"

namespace herdless::test {

// Each page has a nonce and greets members. The app also reads the cookie `lang` and the header X-Edition.
class Attributing : public ProxyTest {
 protected:
  // Members carry the cookie `login`.
  void serve(const std::string& login, const std::string& cache_control) {
    login_ = login;
    origin.handle([login, cache_control](Render& render) {
      const std::string cookies = render.request.header("Cookie");
      const auto has = [&](const std::string& text) { return cookies.find(text) != std::string::npos; };
      render.reply(200, {"Content-Type: text/html", "Cache-Control: " + cache_control},
                   concat("<script nonce='a1B2", std::hash<std::string>()(concat(render.number)),
                          "'></script><p>We say hello to a ", has(login + '=') ? "member" : "guest",
                          " who reads in ", has("lang=de") ? "German" : "English", " the edition of the ",
                          render.request.has("X-Edition") ? "north" : "south", " on ",
                          http::path_of(render.request.target())));
    });
  }

  // Every visitor has `_ga`, and members also have a tracker that no built-in list knows.
  void browse() {
    Random random(1);
    for (int i = 0; i < 240; ++i) {
      const uint64_t visitor = random.bits() % 30;
      const bool is_member = visitor % 6 == 0;
      Lines lines{concat(
          "Cookie: _ga=GA1.1.", visitor, is_member || visitor % 4 == 1 ? "; zx9=seen-" : "; _gid=",
          visitor * 1'000'003'000'007, is_member ? concat("; ", login_, "=a-long-secret-", visitor) : "",
          visitor % 7 == 3 ? "; lang=de" : "")};
      if (visitor % 10 == 9) lines.emplace_back("X-Edition: n");
      if (visitor % 10 == 2) lines.emplace_back("X-Unread: 1");
      if (i < 12) lines.clear();
      const std::string query = i % 5 == 4 ? concat("?from=", i) : "";
      get(concat("/p", i % 3, query), lines);
      advance(100ms);
    }
  }
  admin::Json advice() const { return admin::Json::parse(admin_get("/advice").body); }

  // Asks for advice after a trial, and again after a new process has run with that file.
  std::string advise_twice() {
    start("", "mode: observe");
    browse();
    std::string first = advice()["config"];
    service.reset();
    service =
        std::make_unique<app::Service>(config::load_config(dir.write("test.yaml", first)), surroundings);
    browse();
    const admin::Json second = advice();
    EXPECT_THAT(second["findings"].dump(), Not(HasSubstr("looks personal")));
    EXPECT_EQ(second["config"].get<std::string>(), first);
    return first;
  }

  std::string login_;
};

TEST_F(Attributing, TheAdviceOnCookiesHeadersAndParametersSurvivesARunWithIt) {
  serve("sid", "max-age=8");
  EXPECT_THAT(advise_twice(),
              AllOf(HasSubstr("ignore_also: [zx9]"), HasSubstr("key: [lang]"), HasSubstr("key: [x-edition]"),
                    HasSubstr("ignore_also: [from]"), Not(HasSubstr("bypass"))));
}

TEST_F(Attributing, TheAdviceForPublicPagesAndAnUnknownLoginSurvivesARunWithIt) {
  serve("q7", "public, max-age=8");
  EXPECT_THAT(advise_twice(), AllOf(HasSubstr("bypass: [q7]"), HasSubstr("ignore_also: [zx9]")));
}

}  // namespace herdless::test
