#include <gmock/gmock.h>

#include <csignal>

#include "support/process.hpp"
#include "support/test_origin.hpp"

namespace herdless::test {

TEST(Descriptors, RunningOutOfThemIsSurvived) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "UndefinedBehaviorSanitizer needs descriptors of its own to check a virtual call";
#endif
  TestOrigin origin;
  Process proxy({"prlimit", "--nofile=200", HERDLESS_BINARY, "--origin", origin.url(), "--listen",
                 "127.0.0.1:0", "--admin", "off"});
  const net::Address address = proxy.announced();
  std::vector<Wire> crowd;
  while (crowd.size() < 300) crowd.emplace_back(address);
  ASSERT_TRUE(eventually([&] { return proxy.errors().find("Too many open files") != std::string::npos; }));
  crowd.front().send(request_text("/"));
  EXPECT_EQ(crowd.front().response().status(), 503);

  crowd.clear();
  EXPECT_TRUE(eventually([&] {
    Wire client(address);
    client.send(request_text("/later", {}, "POST"));
    return client.response().status() == 200;
  }));
  proxy.signal(SIGTERM);
  EXPECT_EQ(proxy.wait(), 0);
}

}  // namespace herdless::test
