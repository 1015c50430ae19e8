#include "net/server.hpp"

#include <gtest/gtest.h>
#include <sys/socket.h>

#include <thread>

#include "config/config.hpp"
#include "support/wire.hpp"

namespace herdless::test {

TEST(ServerMemory, AnHttp2ConnectionIsCountedForAsLongAsItIsOpen) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()), 0);
  Wire client(ends[0]);
  client.send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");

  cache::Transit transit;
  std::atomic<size_t> connections{0};
  net::Loop loop;
  net::Limits limits = config::defaults().limits;
  limits.head_timeout = 1h;
  net::Server server(loop, limits, connections, transit, nullptr);
  const auto setup = std::make_shared<net::ConnectionSetup>();
  setup->http2 = true;
  loop.post([&] { server.adopt(ends[1], {}, setup, server); });
  const std::jthread thread([&] { loop.run(); });

  EXPECT_TRUE(eventually([&] { return transit.used(cache::Purpose::session) > 0; }));
  client.close();
  EXPECT_TRUE(eventually([&] { return transit.used(cache::Purpose::session) == 0; }));
  loop.stop();
}

}  // namespace herdless::test
