#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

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

TEST(Descriptors, AFullPipeOnStandardErrorHoldsUpNeitherRequestsNorTheExit) {
  const TempDir dir;
  const std::string pipe = dir.path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const int unread = open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  while (write(unread, "x", 1) == 1) {
  }
  const TestOrigin origin;
  const net::Address address = TestOrigin().address();
  Process proxy({"sh", "-c", R"(exec "$@" 2>"$0")", pipe, HERDLESS_BINARY, "--origin", origin.url(),
                 "--listen", address.text(), "--admin", "off"});
  ASSERT_TRUE(eventually([&] { return Wire(address).descriptor() >= 0; }));
  for (const auto& [request, status] :
       {std::pair(std::string("\1\r\n"), 400), {"GET / HTTP/9.9\r\n\r\n", 505}, {request_text("/"), 200}}) {
    Wire client(address);
    client.send(request);
    ASSERT_EQ(client.response().status(), status);
  }
  proxy.signal(SIGTERM);
  EXPECT_EQ(proxy.wait(), 0);
  close(unread);
}

}  // namespace herdless::test
