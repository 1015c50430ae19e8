#include "support/proxy_test.hpp"

namespace herdless::test {

class AdvisedRoutes : public ProxyTest {
 protected:
  void observe(const std::string& more = "") {
    start("beta: auto", "mode: observe\ntrusted_proxies: [127.0.0.1]\n" + more);
  }
  admin::Json advice(const std::string& query = "") const {
    return admin::Json::parse(admin_get("/advice" + query).body);
  }
  std::string advised_file(const std::string& query = "") const { return advice(query)["config"]; }
  void run_with(const std::string& file) const {
    dir.write("test.yaml", file);
    ASSERT_EQ(admin_post("/reload", "").status(), 200) << file;
  }
  void get_twice(const std::string& path) const { get(path), get(path); }
  void purge(const Lines& headers, const std::string& method = "PURGE") const {
    ask("/a", headers, method).response();
  }

  // The app sends no caching headers, and greets members.
  void serve_plain_site() {
    origin.handle([](Render& render) {
      const std::string path(render.request.target());
      if (path.ends_with("/broken")) return render.reply(500, {}, "failed");
      const bool is_member = render.request.header("Cookie").find("sid=") != std::string::npos;
      const std::string own = path.ends_with("/near")     ? render.request.header("X-Forwarded-For")
                              : path.ends_with("/random") ? std::string(render.number % 20 + 3, 'a')
                                                          : "all";
      render.reply(
          200, {path.ends_with(".png") ? "Content-Type: image/png" : "Content-Type: text/html"},
          concat("<p>Hello ", is_member ? "member" : "guest", "</p><h1>", path, " for ", own, " only"));
    });
  }

  // The app gives everyone a session and forbids caching. Members also have the cookie `who`.
  void serve_wiki(bool has_token) {
    origin.handle([has_token](Render& render) {
      const std::string target(render.request.target());
      const std::string cookies = render.request.header("Cookie");
      const bool is_member = cookies.find("who=") != std::string::npos;
      if (target.starts_with("/lib/css.php")) {
        return render.reply(
            200, {"Content-Type: text/css", "Cache-Control: public, max-age=600", "Vary: Cookie"}, "p {}");
      }
      if (target.ends_with(".js")) {
        const bool is_refused = target.starts_with("/staff/") && !is_member;
        return render.reply(is_refused ? 403 : 200, {"Content-Type: text/javascript"},
                            target == "/mixed/me.js" ? cookies : target);
      }
      Lines lines{"Content-Type: text/html", "Cache-Control: no-store"};
      if (cookies.empty()) lines.push_back(concat("Set-Cookie: wiki=visitor-", render.number, "; HttpOnly"));
      if (!is_member) lines.emplace_back("Set-Cookie: who=deleted; Max-Age=0; HttpOnly");
      const std::string token =
          concat("<meta name=csrf content='a1B2", std::hash<std::string>()(concat(render.number)), "c3D4'>");
      render.reply(
          200, lines,
          concat(
              has_token ? token : "", "<p>Hello ", is_member ? "member" : "guest", "</p><h1>", target,
              target.ends_with("do=login") || target.ends_with("id=closed") ? "<form method=\"post\">" : ""));
    });
  }

  // Each visitor gets a session with the first page, and sends it with all else. Returns the share of hits.
  double browse_wiki() {
    double hits = 0, requests = 0;
    for (int visitor = 0; visitor < 12; ++visitor) {
      const bool is_member = visitor % 4 == 3;
      std::string cookies =
          is_member ? concat("wiki=member-", visitor, "; who=signed-in-member-", visitor) : "";
      for (const char* target : {"/wiki.php?id=a", "/lib/css.php?t=1", "/_nuxt/a1.js", "/_nuxt/b2.js",
                                 "/_nuxt/c3.js", "/mixed/a.js", "/mixed/b.js", "/mixed/c.js", "/mixed/me.js",
                                 "/staff/a.js", "/wiki.php?id=a&do=login"}) {
        if (std::string_view(target).starts_with("/staff/") && !is_member) continue;
        const Message page = get(target, cookies.empty() ? Lines() : Lines{"Cookie: " + cookies});
        EXPECT_EQ(page.status(), 200) << target;
        if (page.header("Content-Type") == "text/html") {
          EXPECT_THAT(page.body, HasSubstr(is_member ? "Hello member" : "Hello guest"));
        }
        if (std::string_view(target) == "/mixed/me.js") {
          EXPECT_EQ(page.body, cookies);
        }
        if (cookies.empty() && page.header("Set-Cookie").starts_with("wiki="))
          cookies = http::before(page.header("Set-Cookie"), ';');
        hits += page.outcome() == "HIT" ? 1 : 0, requests += 1;
      }
    }
    return hits / requests;
  }

  // A third of the requests are for a page that always fails. Returns the share of hits.
  double browse_long_tail() {
    constexpr int requests = 300;
    Random random(1);
    double hits = 0;
    for (int i = 0; i < requests; ++i) {
      const uint64_t article = random.bits() % (i % 2 == 0 ? 10 : 200);
      const Lines headers = i % 10 == 1 ? Lines{concat("Cookie: sid=", i)} : Lines();
      const Message page = get(i % 3 == 0 ? "/news/broken" : concat("/news/", article), headers);
      hits += page.outcome() == "HIT" || page.outcome() == "EARLY" ? 1 : 0;
      advance(500ms);
    }
    return hits / requests;
  }
};

TEST_F(AdvisedRoutes, ArticlesThatWereSeenOnceOrTwiceGiveTheirFolder) {
  serve_plain_site();
  observe();
  for (int i = 0; i < 30; ++i) {
    const std::string path = concat("/news/2026/", i, "/story");
    get(path);
    if (i % 3 != 0) get(path, i % 3 == 1 ? Lines() : Lines{"Cookie: sid=1"});
  }
  get_twice("/news/random");
  const std::string file = advised_file();
  EXPECT_THAT(file, AllOf(HasSubstr("{path: /news/*, ttl: 1m"), Not(HasSubstr("path: [")))) << file;
  run_with(file);
  for (const char* path : {"/news/2027/1/new", "/news/random"}) get(path);
  EXPECT_EQ(get("/news/2027/1/new").outcome(), "HIT");
  EXPECT_EQ(get("/news/random").outcome(), "BYPASS");
}

TEST_F(AdvisedRoutes, AFolderWithAPersonalPageGetsNoPattern) {
  serve_plain_site();
  observe();
  for (int i = 0; i < 12; ++i) get_twice(concat("/shop/", i));
  get("/shop/near", {"X-Forwarded-For: 192.0.2.101"});
  EXPECT_THAT(advised_file(),
              AllOf(Not(HasSubstr("/shop/*")), HasSubstr("{path: /shop/near, cache: false}")));
}

TEST_F(AdvisedRoutes, ASecretInThePathOfAPersonalPageStaysOutOfTheFile) {
  serve_plain_site();
  observe();
  get("/reset/Zx81kQ0pLm27Ty5vB9/near", {"X-Forwarded-For: 192.0.2.101"});
  EXPECT_THAT(advised_file(),
              AllOf(Not(HasSubstr("Zx81")), HasSubstr("{path: /reset/*/near, cache: false}")));
}

TEST_F(AdvisedRoutes, APatternTakesNoPagesFromAnotherRoute) {
  serve_plain_site();
  observe("routes:\n  - {path: [/a/1, /a/2, /a/3, /b/*], compress: false}");
  for (const char* path : {"/a/1", "/a/2", "/a/3", "/b/1", "/b/2", "/b/3"}) get_twice(path);
  EXPECT_THAT(advised_file(), HasSubstr("{path: [/a/1, /a/2, /a/3, /b/*], compress: false, ttl: 1m"));
}

TEST_F(AdvisedRoutes, ScatteredFilesGiveAPatternForTheirKind) {
  serve_plain_site();
  observe();
  for (const char* path : {"/logo.png", "/team/photo.png", "/shop/1/front.png"}) get_twice(path);
  EXPECT_THAT(advised_file(), HasSubstr("{path: /*.png, ttl: 10m"));
}

TEST_F(AdvisedRoutes, AnAppThatGivesEveryoneASessionHasItsFilesSharedAndIsToldWhatToChange) {
  serve_wiki(true);
  observe();
  browse_wiki();
  const admin::Json given = advice();
  const std::string file = given["config"];
  EXPECT_THAT(file,
              HasSubstr("{path: [/_nuxt/*, /lib/css.php, /mixed/a.js, /mixed/b.js, /mixed/c.js], cookies:"));
  EXPECT_THAT(given["findings"].dump(),
              AllOf(HasSubstr("gives every new visitor cookie wiki"), Not(HasSubstr("force:"))));
  run_with(file);
  const double hits = browse_wiki();
  EXPECT_GT(hits, 0.55) << file;
  EXPECT_NEAR(given["hit_ratio"].get<double>(), hits, 0.05);
  EXPECT_EQ(advised_file(), file);
}

TEST_F(AdvisedRoutes, FilesThatThePresetDoesNotKnowAreSharedToo) {
  serve_wiki(true);
  observe("preset: rails");
  browse_wiki();
  run_with(advised_file());
  EXPECT_GT(browse_wiki(), 0.55);
}

TEST_F(AdvisedRoutes, PagesThatAllStrangersGetAlikeAreForcedOnlyIfTheOperatorAccepts) {
  serve_wiki(false);
  observe();
  browse_wiki();
  get_twice("/wiki.php?id=closed");
  EXPECT_THAT(advised_file(), Not(HasSubstr("force")));
  const std::string file = advised_file("?accept=force:/*");
  EXPECT_THAT(file, HasSubstr("{path: /wiki.php, cookies: {bypass: [who]}, headers: {bypass: [credentials]}, "
                              "query: {bypass: [do]}, ttl: 30s, ttl_mode: force}"));
  run_with(file);
  browse_wiki();
  EXPECT_EQ(get("/wiki.php?id=a", {"Cookie: wiki=visitor-1"}).outcome(), "HIT");
  EXPECT_EQ(advised_file(), file);
}

TEST_F(AdvisedRoutes, AFileWithoutHitsIsCalledSo) {
  origin.serve_pages({"Cache-Control: private"});
  observe();
  get_twice("/");
  EXPECT_THAT(advice()["findings"].dump(), AllOf(HasSubstr("app:no-hits"), HasSubstr("have the app send")));
}

TEST_F(AdvisedRoutes, ALongTailWithAFailingPageIsPredictedAndTheRoutesStay) {
  serve_plain_site();
  observe();
  browse_long_tail();
  const admin::Json given = advice();
  const std::string file = given["config"];
  run_with(file);
  const double hits = browse_long_tail();
  EXPECT_GT(hits, 0.2) << file;
  EXPECT_NEAR(given["hit_ratio"].get<double>(), hits, 0.05);
  get_twice("/rare");
  EXPECT_EQ(advised_file(), file);
  EXPECT_THAT(advised_file("?accept=pages:/rare"), HasSubstr("{path: /rare, ttl: 1m"));
}

TEST_F(AdvisedRoutes, MembersWhoOnlyReadAPublicCopyArePredictedAsHits) {
  origin.handle([](Render& render) {
    render.reply(200, {"Cache-Control: public, max-age=600", "Vary: Authorization"}, "same");
  });
  observe();
  const auto browse = [&] {
    double hits = 0;
    for (int i = 0; i < 10; ++i)
      hits += get("/", i % 2 == 0 ? Lines() : Lines{"Cookie: sid=1"}).outcome() == "HIT" ? 1 : 0;
    return hits / 10;
  };
  browse();
  const admin::Json given = advice();
  run_with(given["config"]);
  EXPECT_NEAR(given["hit_ratio"].get<double>(), browse(), 0.05);
}

TEST_F(AdvisedRoutes, VisitorsWithASessionArePredictedAsHitsOnAForcedRoute) {
  origin.handle([](Render& render) { render.reply(200, {"Cache-Control: no-store"}, "same"); });
  observe("routes: [{path: /a, ttl: 1m, ttl_mode: force}]");
  for (int i = 0; i < 10; ++i) get("/a", {concat("Cookie: sid=", i)});
  EXPECT_NEAR(advice()["hit_ratio"].get<double>(), 0.9, 0.01);
}

TEST_F(AdvisedRoutes, OnlyPrivateSendersOfPurgesAreAllowed) {
  observe();
  purge({"X-Forwarded-For: 203.0.113.9"});
  purge({"X-Forwarded-For: 10.0.0.7, 203.0.113.9"});
  EXPECT_THAT(advised_file(), Not(HasSubstr("purge")));
  purge({});
  purge({"X-Forwarded-For: 10.0.0.9, 10.0.0.5"}, "BAN");
  const std::string file = advised_file();
  EXPECT_THAT(file, HasSubstr("allow: [10.0.0.5, 127.0.0.1]"));
  run_with(file);
  const size_t renders = origin.renders();
  purge({});
  EXPECT_EQ(origin.renders(), renders);
  EXPECT_EQ(advised_file(), file);
}

TEST_F(AdvisedRoutes, APurgeSenderJoinsThoseOfThePreset) {
  observe("preset: wordpress");
  purge({"X-Forwarded-For: 10.0.0.5"});
  EXPECT_THAT(advised_file(), HasSubstr("allow: [127.0.0.1, \"::1\", 10.0.0.5]"));
}

TEST_F(AdvisedRoutes, APurgeSenderThatMayBeAProxyOrThatTheFileLeavesOutIsOnlyOffered) {
  observe();
  get("/", {"User-Agent: Mozilla/5.0"});
  purge({});
  EXPECT_THAT(advised_file(), Not(HasSubstr("purge")));
  EXPECT_THAT(advised_file("?accept=purge:127.0.0.1"), HasSubstr("allow: [127.0.0.1]"));
  observe("purge: [10.0.0.1]");
  purge({});
  EXPECT_THAT(advised_file(), HasSubstr("purge: [10.0.0.1]"));
  EXPECT_THAT(advised_file("?accept=purge:127.0.0.1"), HasSubstr("purge: [10.0.0.1, 127.0.0.1]"));
}

}  // namespace herdless::test
