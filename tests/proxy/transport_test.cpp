#include <filesystem>

#include "support/certificate.hpp"
#include "support/proxy_test.hpp"

namespace herdless::test {

class Transport : public ProxyTest {
 protected:
  static std::string identity(const Certificate& own) {
    return concat("{cert: ", own.cert, ", key: ", own.key, '}');
  }
  static std::string tls_listener(const std::string& tls) {
    return "listen: [{address: '127.0.0.1:0', tls: " + tls + "}]";
  }

  // With curl, which shares no code with the proxy. Gives the body, or `failed`.
  std::string fetch(const std::string& host, const Certificate& trusted, Lines more = {}) const {
    const std::string authority = concat(host, ':', service->addresses().front().port());
    more.insert(more.begin(), {"curl", "-sS", "--noproxy", "*", "--cacert", trusted.cert, "--resolve",
                               authority + ":127.0.0.1", "https://" + authority});
    Process curl(more);
    return curl.wait() == 0 ? curl.output() : "failed";
  }
};

TEST_F(Transport, EachNameGetsItsCertificateOverTls12And13) {
  const Certificate first("DNS:a.test");
  const Certificate second("DNS:*.b.test");
  start("ttl: 60s", tls_listener(concat('[', identity(first), ", ", identity(second), ']')));
  EXPECT_EQ(fetch("a.test", first, {"--tls-max", "1.2"}), "render 1");
  EXPECT_EQ(fetch("www.b.test", second, {"--tlsv1.3"}), "render 2");
  EXPECT_EQ(fetch("www.b.test", first), "failed");
  EXPECT_EQ(origin.request(1).header("X-Forwarded-Proto"), "https");
  Wire check = connect();
  check.finish_writing();
  check.read(SIZE_MAX);
  EXPECT_THAT(log(), Not(HasSubstr("the connection ended")));
  EXPECT_EQ(get().status(), 0) << "plain HTTP gets nothing";
}

TEST_F(Transport, LargeBodiesPassInBothDirections) {
  const Certificate own("DNS:a.test");
  const std::string page = patterned(6'000'000);
  origin.handle([&](Render& render) { render.reply(200, {}, render.body().empty() ? page : render.body()); });
  start("ttl: 60s", tls_listener(identity(own)));
  for (int i = 0; i < 2; ++i) EXPECT_TRUE(fetch("a.test", own) == page);
  EXPECT_TRUE(fetch("a.test", own, {"--data-binary", '@' + dir.write("upload", page)}) == page);
  origin.forget();
}

TEST_F(Transport, AReloadTakesANewCertificateAndRefusesAMismatchedKey) {
  const Certificate old("DNS:a.test");
  const Certificate renewed("DNS:a.test");
  start("ttl: 60s", tls_listener(identity(old)));
  EXPECT_THAT(reload("ttl: 60s", tls_listener(concat("{cert: ", renewed.cert, ", key: ", old.key, '}'))).body,
              HasSubstr("cannot use the key"));
  EXPECT_EQ(fetch("a.test", old), "render 1");
  reload("ttl: 60s", tls_listener(identity(renewed)));
  EXPECT_EQ(fetch("a.test", renewed), "render 1");
}

TEST_F(Transport, ACertificateIsRenewedWhileAnotherListenerAwaitsARestart) {
  const Certificate old("DNS:a.test");
  const Certificate renewed("DNS:a.test");
  start("ttl: 60s", tls_listener(identity(old)));
  EXPECT_THAT(
      reload("ttl: 60s", "listen: ['127.0.0.1:1', {address: '127.0.0.1:0', tls: " + identity(renewed) + "}]")
          .body,
      HasSubstr(R"("needs_restart":["listen"])"));
  EXPECT_EQ(fetch("a.test", renewed), "render 1");
}

TEST_F(Transport, AnEcdsaAndAnRsaCertificateShareAName) {
  const Certificate other("DNS:other.test"), ecdsa("DNS:a.test"), rsa("DNS:a.test", nullptr, true);
  start("ttl: 60s",
        tls_listener(concat('[', identity(other), ", ", identity(ecdsa), ", ", identity(rsa), ']')));
  EXPECT_EQ(fetch("a.test", rsa, {"--tls-max", "1.2", "--ciphers", "aRSA"}), "render 1");
  EXPECT_EQ(fetch("a.test", ecdsa, {"--tls-max", "1.2", "--ciphers", "aECDSA"}), "render 1");
  EXPECT_EQ(fetch("other.test", other), "render 2");
}

TEST_F(Transport, ACertificateIsAwaitedAndRenewedWithoutASignalButNeverHalfWritten) {
  namespace files = std::filesystem;
  const Certificate first("DNS:a.test"), second("DNS:a.test");
  const std::string listener =
      tls_listener(concat("{cert: ", dir.path("data/cert.pem"), ", key: ", dir.path("data/key.pem"), '}'));
  // As Kubernetes does.
  const auto swap_link = [&](const TempDir& to) {
    files::create_directory_symlink(to.path(""), dir.path("next"));
    files::rename(dir.path("next"), dir.path("data"));
  };
  EXPECT_THROW(start("ttl: 60s", listener), config::ConfigError);
  start("ttl: 60s", concat(listener, "\nacme_challenges: ", dir.path("acme")));
  EXPECT_EQ(fetch("a.test", first), "failed");
  EXPECT_THAT(admin_get("/metrics").body, HasSubstr("data/cert.pem\"} 0\n"));
  swap_link(first.dir);
  ASSERT_TRUE(eventually([&] { return log().find("using the certificate") != std::string::npos; }));
  EXPECT_EQ(fetch("a.test", first), "render 1");
  EXPECT_THAT(admin_get("/metrics").body, testing::ContainsRegex("data/cert.pem\"\\} 172[0-9]{3}\n"));

  files::remove(dir.path("data"));
  EXPECT_EQ(reload("ttl: 60s", concat(listener, "\nacme_challenges: ", dir.path("acme"))).status(), 200);
  EXPECT_EQ(fetch("a.test", first), "render 1");
  EXPECT_THAT([&] { service->start_successor(nullptr); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("in use but gone")));

  const TempDir partial;
  const std::string chain = second.dir.read("cert.pem");
  partial.write("cert.pem", chain);
  partial.write("key.pem", first.dir.read("key.pem"));
  swap_link(partial);
  ASSERT_TRUE(eventually([&] { return log().find("cannot use the key") != std::string::npos; }));
  partial.write("cert.pem", chain + chain.substr(0, 200));
  partial.write("key.pem", second.dir.read("key.pem"));
  ASSERT_TRUE(eventually([&] { return log().find("cannot use the chain") != std::string::npos; }));
  EXPECT_EQ(fetch("a.test", first), "render 1");
  partial.write("cert.pem", chain);
  EXPECT_TRUE(eventually([&] { return fetch("a.test", second) == "render 1"; }));
}

TEST_F(Transport, ChallengesComeBeforeEveryRouteAndNothingElseOfTheirFolderIsServed) {
  const std::string path = "/.well-known/acme-challenge/";
  start("redirect: 'https://'", "acme_challenges: " + dir.path("acme"));
  ASSERT_TRUE(std::filesystem::is_directory(dir.path("acme")));
  std::filesystem::create_directories(dir.path("acme" + path + "folder"));
  dir.write("acme" + path + "a-Token_1", "proof");
  std::filesystem::create_symlink(dir.write("acme/secret", "secret"), dir.path("acme" + path + "link"));
  const Message answer = get(path + "a-Token_1?a=b");
  EXPECT_EQ(concat(answer.outcome(), ' ', answer.body), "LOCAL proof");
  for (const char* name :
       {"", "missing", "folder", "link", "../../secret", "..%2f..%2fsecret", "a-Token_1%00"})
    EXPECT_EQ(get(path + name).status(), 404) << name;
  EXPECT_EQ(get("/secret").status(), 301);
  EXPECT_EQ(origin.renders(), 0U);
}

TEST_F(Transport, AnOriginProvesItsTlsNameToAnIntermediate) {
  const Certificate root("DNS:root.test"), intermediate("DNS:between.test", &root),
      served("DNS:app.test", &intermediate);
  const Certificate decoy("DNS:decoy.test");
  const app::Service secure(config::parse_config(
      config_text("cache: false", tls_listener(concat('[', identity(decoy), ", ", identity(served), ']'))),
      "secure.yaml"));
  start("cache: false", concat("origin: {url: 'https://", secure.addresses().front().text(),
                               "', ca_file: ", intermediate.cert,
                               "}\nroutes: [{path: /named, origin: {tls_name: app.test}}, {path: /wrong, "
                               "origin: {tls_name: a.test}}]"));
  EXPECT_EQ(get("/named").status(), 200);
  for (const char* path : {"/", "/wrong"}) EXPECT_EQ(get(path).status(), 502) << path;
  EXPECT_THAT(log(), HasSubstr("origin.tls_name"));
}

TEST_F(Transport, WithReuseAlwaysWritesShareAConnectionAndAreNeverSentTwice) {
  origin.handle([](Render& render) {
    if (render.request.target() == "/early") return render.page();
    const std::string body = render.body();
    render.request.target() == "/dropped" ? render.wire.finish_writing() : render.reply(200, {}, body);
  });
  start("cache: false", "workers: 1\norigin: {url: ORIGIN, reuse: always}");
  const auto post = [&](const std::string& target, const std::string& length = "4",
                        const std::string& method = "POST") {
    return raw(request_text(target, {"Content-Length: " + length}, method) + "data");
  };
  for (int i = 0; i < 5; ++i) EXPECT_EQ(post("/").body, "data");
  EXPECT_EQ(origin.connections(), 1U);
  EXPECT_EQ(post("/dropped").status(), 502);
  EXPECT_EQ(origin.renders(), 6U);

  // Neither of these bodies is sure to have been read.
  post("/early", "1000000");
  post("/", "4", "GET");
  EXPECT_EQ(post("/").body, "data");
  EXPECT_EQ(origin.connections(), 4U);
}

TEST_F(Transport, AReloadReadsTheCaFileAgain) {
  const Certificate served("IP:127.0.0.1");
  const Certificate other("IP:127.0.0.1");
  const app::Service secure(
      config::parse_config(config_text("cache: false", tls_listener(identity(served))), "secure.yaml"));
  const std::string trust = concat("origin: {url: 'https://", secure.addresses().front().text(),
                                   "', ca_file: ", dir.write("ca.pem", served.dir.read("cert.pem")), '}');
  start("cache: false", trust);
  EXPECT_EQ(get().status(), 200);
  dir.write("ca.pem", other.dir.read("cert.pem"));
  reload("cache: false", trust);
  EXPECT_EQ(get().status(), 502);
}

TEST_F(Transport, AnHttpsOriginIsVerifiedByDefault) {
  const Certificate right("IP:127.0.0.1");
  const Certificate other_name("DNS:other.test");
  origin.handle([](Render& render) { render.reply(200, {}, patterned(300'000)); });
  const auto body_through = [&](const Certificate& served, const std::string& trust) {
    const app::Service secure(
        config::parse_config(config_text("cache: false", tls_listener(identity(served))), "secure.yaml"));
    start("cache: false",
          concat("origin: {url: 'https://", secure.addresses().front().text(), "', ", trust, '}'));
    get();
    return get().body;
  };
  EXPECT_TRUE(body_through(right, "ca_file: " + right.cert) == patterned(300'000));
  EXPECT_TRUE(body_through(other_name, "verify: false") == patterned(300'000));
  EXPECT_THAT(body_through(right, ""), HasSubstr("502"));
  EXPECT_THAT(log(), HasSubstr("self-signed certificate"));
  EXPECT_THAT(body_through(other_name, "ca_file: " + other_name.cert), HasSubstr("502"));
}

TEST_F(Transport, RoutesThatVerifyDifferentlyShareAQueueButNoConnection) {
  const Certificate served("DNS:other.test");
  const app::Service secure(
      config::parse_config(config_text("cache: false", tls_listener(identity(served))), "secure.yaml"));
  start("cache: false",
        concat("origin: {url: 'https://", secure.addresses().front().text(), "', verify: false}\n",
               "workers: 1\nroutes: [{path: /strict, origin: {verify: true}}]"));
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(get("/").status(), 200);
    for (int refused = 0; refused < 5; ++refused) EXPECT_EQ(get("/strict").status(), 502);
  }
  EXPECT_EQ(admin::Json::parse(admin_get("/stats").body)["origins"].size(), 1U);
}

TEST_F(Transport, AnOriginMayBeAUnixSocket) {
  const net::Address address = net::Address::of_unix_socket(dir.path("app.sock")).value();
  const Wire listener(socket(AF_UNIX, SOCK_STREAM, 0));
  ASSERT_EQ(bind_to(listener.descriptor(), address), 0);
  ASSERT_EQ(listen(listener.descriptor(), 1), 0);
  start("ttl: 60s", "origin: unix:" + dir.path("app.sock"));
  Wire client = ask("/");
  Wire app(accept(listener.descriptor(), nullptr, nullptr));
  EXPECT_EQ(app.read_head().header("Host"), "site.test");
  app.send(response_text(200, {}, "page"));
  EXPECT_EQ(client.response().body, "page");
}

}  // namespace herdless::test
