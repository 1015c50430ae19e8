// What one request's answer, or a purge, may change for the herd that comes after it.
#include "support/proxy_test.hpp"

namespace herdless::test {

class Evidence : public ProxyTest {
 protected:
  void expect_one_render(const std::string& target, const Lines& headers = {}) {
    const size_t before = origin.renders();
    origin.gate.close();
    auto herd = park(10, target, headers);
    origin.gate.open();
    for (const Message& answer : responses(herd)) EXPECT_EQ(answer.status(), 200);
    EXPECT_EQ(origin.renders(), before + 1);
  }
};

TEST_F(Evidence, MembersShareOneRenderOfABusyPublicPageAfterEachPurge) {
  origin.handle([](Render& render) { render.reply(200, {"Cache-Control: public", "Cache-Tag: t"}, "page"); });
  start();
  for (int i = 0; i < 10; ++i) get();
  for (const char* order : {R"({"url": "http://site.test/"})", R"({"tag": "t"})", R"({"all": true})"}) {
    admin_post("/purge", order);
    expect_one_render("/", {"Cookie: id=1"});
    advance(50s);
  }
}

TEST_F(Evidence, APurgedPageThatHasTurnedPersonalGoesToNoOtherMember) {
  origin.handle([](Render& render) {
    const std::string cookie = render.request.header("Cookie");
    render.reply(200, {cookie.empty() ? "Cache-Control: public" : "X: y"}, cookie);
  });
  start();
  for (int i = 0; i < 10; ++i) get();
  admin_post("/purge", R"({"all": true})");
  origin.gate.close();
  auto first = park(1, "/", {"Cookie: id=1"});
  auto second = park(1, "/", {"Cookie: id=2"});
  origin.gate.open();
  EXPECT_EQ(first[0].response().body, "id=1");
  EXPECT_EQ(second[0].response().body, "id=2");
}

TEST_F(Evidence, AnAnswerToAHeadOrToOnesOwnCookieTurnsNoSharingOff) {
  origin.handle([](Render& render) {
    if (render.request.start_line.starts_with("HEAD /monitored")) return render.reply(405, {}, "");
    const bool is_odd = render.request.start_line.starts_with("HEAD") || render.request.has("Cookie");
    render.reply(200, {is_odd ? "Cache-Control: private" : "X: y"}, "");
  });
  // On a reused connection, the origin could hold the first request before that is counted as a waiter.
  start("ttl: 60s, cookies: {session: [id]}",
        "trusted_proxies: [127.0.0.1]\norigin: {url: 'ORIGIN', idle_timeout: 0s}");
  ask("/about", {}, "HEAD").read_head();
  get("/shop?page=2", {"Cookie: cart=1"});
  for (int i = 0; i < 3; ++i)
    ask("/monitored", {concat("User-Agent: ", i), concat("X-Forwarded-For: 203.0.113.", i)}, "HEAD")
        .read_head();
  for (const char* target : {"/about", "/shop?page=2", "/monitored"}) {
    origin.gate.close();
    const size_t before = origin.renders();
    Wire probe = ask(target);
    await_held(1);
    auto herd = park(10, target);
    origin.gate.open();
    responses(herd);
    probe.response();
    EXPECT_LE(origin.renders(), before + 2) << target;
  }
}

TEST_F(Evidence, AChallengeForOneBotSendsNoHerdToTheOrigin) {
  origin.handle([](Render& render) {
    if (render.request.header("User-Agent") == "browser") return render.page();
    render.reply(302, {"Location: /challenge", "Cache-Control: no-store"}, "");
  });
  start();
  for (int i = 0; i < 5; ++i) get("/", {"User-Agent: bot"}), advance(1s);
  const size_t before = origin.renders();
  origin.gate.close();
  std::vector<Wire> herd;
  while (herd.size() < 10) herd.push_back(ask("/", {"User-Agent: browser"}));
  EXPECT_TRUE(eventually([&] { return figure("waiters") >= 9; }));
  origin.gate.open();
  responses(herd);
  EXPECT_LE(origin.renders(), before + 2);
}

TEST_F(Evidence, ErrorsForOneUserAgentKeepNoOtherFromTrying) {
  origin.handle([](Render& render) {
    render.request.header("User-Agent") == "browser" ? render.page() : render.reply(503, {}, "slow down");
  });
  start();
  for (int i = 0; i < 6; ++i) get("/", {"User-Agent: bot"});
  expect_one_render("/", {"User-Agent: browser"});

  const size_t before = origin.renders();
  for (int i = 0; i < 10; ++i) EXPECT_EQ(get("/down", {concat("User-Agent: ", i)}).body, "slow down");
  EXPECT_EQ(origin.renders(), before + 3);
}

}  // namespace herdless::test
