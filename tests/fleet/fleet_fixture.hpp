#pragma once

#include <gmock/gmock.h>

#include <csignal>
#include <deque>

#include "admin/json.hpp"
#include "http/text/text.hpp"
#include "support/process.hpp"
#include "support/test_origin.hpp"

namespace herdless::test {

using testing::HasSubstr;

// One herdless process.
struct Member {
  explicit Member(const std::string& config)
      : process({HERDLESS_BINARY, "--config", dir.write("herdless.yaml", config)}),
        address(process.announced()),
        admin_address(process.announced("admin: http://")) {}

  Wire ask(const std::string& target = "/", const Lines& headers = {},
           const std::string& method = "GET") const {
    Wire client(address);
    client.send(request_text(target, headers, method));
    return client;
  }
  Message get(const std::string& target = "/", const Lines& headers = {}) const {
    return ask(target, headers).response();
  }

  Message post(const std::string& path, const std::string& json) const {
    Wire client(admin_address);
    client.send(request_text(path,
                             {"Host: localhost", "Content-Type: application/json",
                              concat("Content-Length: ", json.size())},
                             "POST") +
                json);
    return client.response();
  }

  Message admin_get(const std::string& path) const {
    Wire client(admin_address);
    client.send(request_text(path, {"Host: localhost"}));
    return client.response();
  }
  admin::Json stats() const { return admin::Json::parse(admin_get("/stats").body); }

  // From /metrics, which never waits for Redis.
  int64_t figure(const std::string& name) const {
    const std::string text = admin_get("/metrics").body, start = concat("\nherdless_", name, ' ');
    return std::stoll(text.substr(text.find(start) + start.size()));
  }

  void await(const std::string& name, int64_t value) const {
    if (!eventually([&] { return figure(name) == value; }))
      throw std::runtime_error(concat(name, " is ", figure(name), ", not ", value));
  }

  bool has_logged(const std::string& text) const { return process.errors().find(text) != std::string::npos; }

  // The answer is 202 while another node is slow to confirm, and a user then asks again.
  void purge_everywhere(const std::string& json) const {
    ASSERT_TRUE(eventually([&] { return post("/purge", json).status() == 200; }));
  }

  TempDir dir;
  Process process;
  net::Address address;
  net::Address admin_address;
};

// Real processes around a real Redis. HERDLESS_TEST_REDIS names another server to try, such as valkey-server.
class Fleet : public testing::Test {
 protected:
  Fleet() { start_redis(); }

  static std::string redis_program() {
    const char* program = std::getenv("HERDLESS_TEST_REDIS");
    return program != nullptr ? program : "redis-server";
  }

  void start_redis(const Lines& options = {}) {
    Lines command{redis_program(), "--bind", "127.0.0.1", "--port",    port,
                  "--save",        "",       "--dir",     dir.path("")};
    command.insert(command.end(), options.begin(), options.end());
    redis.reset();
    redis.emplace(command);
    ASSERT_TRUE(eventually([&] { return redis->output().find("Ready to accept") != std::string::npos; }))
        << redis->output();
  }

  std::string redis_cli(const Lines& words) const {
    Lines command{"redis-cli", "-h", "127.0.0.1", "-p", port};
    command.insert(command.end(), words.begin(), words.end());
    Process cli(command);
    cli.wait();
    return cli.output();
  }

  // The timeout is long unless a test is about it, so that a busy machine does not look like an outage.
  Member& join(const std::string& route = "", const std::string& fleet = "", const std::string& more = "") {
    Member& node = members.emplace_back(
        concat("listen: 127.0.0.1:0\nadmin: {listen: '127.0.0.1:0'}\nlog: {access: off}\nworkers: 1\n",
               "origin: ", origin.url(), "\ndefaults: {<<: {ttl: 1h, beta: 0, jitter: 0}, ", route, "}\n",
               "fleet: {<<: {url: 'redis://127.0.0.1:", port, "', timeout: 5s}, ", fleet, "}\n", more));
    // A slow process begins to serve before it has reached Redis.
    EXPECT_TRUE(eventually([&] { return node.figure("fleet_up") == 1 || node.has_logged("goes on alone"); }));
    return node;
  }

  void await_renders(size_t count) const {
    ASSERT_TRUE(eventually([&] { return origin.renders() == count; })) << origin.renders();
  }

  TempDir dir;
  const std::string port = concat(reserve_port().port());
  TestOrigin origin;
  std::optional<Process> redis;
  std::deque<Member> members;
};

}  // namespace herdless::test
