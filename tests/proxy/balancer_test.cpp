#include "support/proxy_test.hpp"

namespace herdless::test {

using namespace std::string_literals;

class Balancers : public ProxyTest {
 protected:
  Balancers() { uses_http2 = false; }

  const std::string with_header = "listen: {address: '127.0.0.1:0', proxy_protocol: true}\ntrusted_proxies: ";
  const std::string signature = "\r\n\r\n\0\r\nQUIT\n"s;
};

TEST_F(Balancers, TheProxyHeaderNamesTheClientWhoIsNotTrustedForThat) {
  start("cache: false", with_header + "[127.0.0.1]\npurge: {allow: [127.0.0.1]}");
  const std::string tcp4 = "\xc0\x00\x02\x07\x7f\x00\x00\x01\x12\x34\x00\x50"s;
  const std::vector<std::pair<std::string, std::string>> cases{
      {"PROXY TCP4 192.0.2.7 127.0.0.1 4660 80\r\n", "192.0.2.7 http"},
      {"PROXY TCP6 2001:db8::7 ::1 4660 80\r\n", "2001:db8::7 http"},
      {"PROXY TCP6 ::ffff:192.0.2.7 ::1 4660 80\r\n", "192.0.2.7 http"},
      {signature + "\x21\x11\x00\x0c"s + tcp4, "192.0.2.7 http"},
      {signature + "\x21\x11\x04\x17"s + tcp4 + "\x04\x04\x00"s + std::string(1024, '\0') +
           "\x20\x00\x05\x01\0\0\0\0"s,
       "192.0.2.7 https"},
      {signature + "\x21\x21\x00\x24"s + "\x20\x01\x0d\xb8"s + std::string(11, '\0') + "\x07" +
           std::string(20, '\0'),
       "2001:db8::7 http"},
      {signature + "\x20\x00\x00\x00"s, "198.51.100.1, 127.0.0.1 http"},
      {"PROXY UNKNOWN\r\n", "198.51.100.1, 127.0.0.1 http"}};
  for (const auto& [header, expected] : cases) {
    for (const size_t piece : {size_t{1}, header.size() + 5}) {
      const std::string bytes = header + request_text("/", {"X-Forwarded-For: 198.51.100.1"});
      Wire client = connect();
      for (size_t at = 0; at < bytes.size(); at += piece) client.send(bytes.substr(at, piece));
      ASSERT_EQ(client.response().status(), 200) << expected;
      const Message seen = origin.last_request();
      EXPECT_EQ(seen.header("X-Forwarded-For") + ' ' + seen.header("X-Forwarded-Proto"), expected);
    }
  }
  EXPECT_EQ(raw(cases[0].first + request_text("/", {}, "PURGE")).status(), 403);
}

TEST_F(Balancers, AConnectionWithoutAHeaderOrFromElsewhereIsClosed) {
  start("ttl: 60s", with_header + "[127.0.0.1]");
  for (const std::string& header :
       {""s, "PROXY TCP4 a b 1 2\r\n"s, "PROXY TCP4 192.0.2.7 127.0.0.1 99999 80\r\n"s,
        "PROXY " + std::string(200, 'x'), signature + "\x31\x11\x00\x00"s, signature + "\x21\x11\x00\x04"s})
    EXPECT_EQ(raw(header + request_text("/")).status(), 0);
  EXPECT_THAT(log(), HasSubstr("sent no PROXY header"));
  start("ttl: 60s", with_header + "[192.0.2.0/24]");
  EXPECT_EQ(raw("PROXY TCP4 192.0.2.7 127.0.0.1 1 2\r\n" + request_text("/")).status(), 0);
  EXPECT_THAT(log(), HasSubstr("add it to trusted_proxies"));
  EXPECT_EQ(origin.renders(), 0U);
  EXPECT_THAT(reload("", with_header + "[]").body, HasSubstr("trusted_proxies must name"));
}

TEST_F(Balancers, EachBusyConnectionsNextRequestIsAnsweredWithCloseWhileItDrains) {
  start();
  std::vector<Wire> pool;
  while (pool.size() < 8) pool.push_back(ask("/"));
  responses(pool);
  const std::jthread draining([&] { service->drain(); });
  ASSERT_TRUE(eventually([&] { return connect().descriptor() < 0; }));
  // The listeners close just before the workers hear of the drain, so an answer may still keep the
  // connection.
  EXPECT_TRUE(eventually([&] {
    for (Wire& each : pool) each.send(request_text("/", {"Content-Length: 1"}, "POST") + "x");
    std::vector<Wire> kept;
    for (Wire& each : pool) {
      const Message answer = each.response();
      EXPECT_EQ(answer.status(), 200);
      if (answer.header("Connection") != "close") kept.push_back(std::move(each));
    }
    pool = std::move(kept);
    return pool.empty();
  }));
  pool.clear();
}

TEST_F(Balancers, ItIsReadyWhileTheOriginIsDownAndUnhealthyWhileAWorkerIsStuck) {
  Gate clock_gate;
  surroundings.longest_silence_of_a_worker = 1500ms;
  surroundings.clock = [&] {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    if (name.data() == "herdless-worker"s) clock_gate.pass();
    return net::now();
  };
  start("ttl: 60s", "origin: http://127.0.0.1:1\nadmin: {listen: '127.0.0.1:0', token: sesame}");
  for (int i = 0; i < 5; ++i) EXPECT_GE(get().status(), 502);
  EXPECT_TRUE(eventually([&] { return admin_get("/readyz").status() == 200; }));
  clock_gate.close();
  const Wire stuck = ask("/");
  EXPECT_TRUE(eventually([&] { return admin_get("/healthz").status() == 503; }));
  EXPECT_EQ(admin_get("/readyz").status(), 503);
  clock_gate.open();
  EXPECT_TRUE(eventually([&] { return admin_get("/healthz").status() == 200; }));
  service.reset();
}

TEST_F(Balancers, AHealthCheckMayBeginWithAProxyHeaderIfItIsFromATrustedProxy) {
  const std::string check = request_text("/readyz", {"Host: localhost"});
  const Lines headers{"PROXY TCP4 192.0.2.7 127.0.0.1 1 2\r\n", signature + "\x20\x00\x00\x00"s};
  start("ttl: 60s", with_header + "[127.0.0.1]");
  for (const std::string& header : headers) EXPECT_EQ(admin(header + check).status(), 200);
  EXPECT_EQ(admin(check).status(), 200);
  EXPECT_EQ(admin_post("/purge", R"({"all": true})").status(), 200);
  start("ttl: 60s", "trusted_proxies: [192.0.2.0/24]");
  EXPECT_EQ(admin(headers[0] + check).status(), 400);
}

}  // namespace herdless::test
