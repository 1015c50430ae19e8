#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <boost/asio/ip/tcp.hpp>
#include <fstream>
#include <set>

#include "support/proxy_test.hpp"

namespace herdless::test {

using Connecting = ProxyTest;

TEST_F(Connecting, AnOriginThatComesBackIsInUseAgainWithinHalfASecond) {
  std::optional<TestOrigin> only(std::in_place);
  const net::Address address = only->address();
  start("ttl: 60s", "origin: " + only->url());
  only.reset();
  for (int i = 0; i < 80; ++i, advance(100ms)) EXPECT_GE(get().status(), 502);
  only.emplace("127.0.0.1", address.port());
  advance(300ms);
  EXPECT_EQ(get().status(), 200);
}

TEST_F(Connecting, AFullBacklogIsWaitedOutAndIsNotTheOriginsFault) {
  const net::Address address = net::Address::of_unix_socket(dir.path("app.sock")).value();
  const Wire listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  ASSERT_EQ(bind_to(listener.descriptor(), address), 0);
  ASSERT_EQ(listen(listener.descriptor(), 5), 0);
  start("ttl: 60s", "origin: unix:" + dir.path("app.sock"));
  std::vector<Wire> clients;
  while (clients.size() < 14) clients.push_back(std::move(park(1, concat('/', clients.size())).front()));
  for (size_t i = 0; i < clients.size(); ++i) {
    Wire app(accept4(listener.descriptor(), nullptr, nullptr, SOCK_CLOEXEC));
    app.read_head();
    ASSERT_TRUE(app.send(response_text(200, {"Connection: close"}, "page")));
  }
  EXPECT_EQ(outcomes(responses(clients)), (Tally{{"200 MISS", 14}}));
  EXPECT_THAT(log(), Not(HasSubstr("is down")));
}

TEST_F(Connecting, ConnectionsThatAreNotUsedAgainKeepNoPortOfOurs) {
  origin.handle([](Render& render) {
    boost::asio::ip::tcp::endpoint proxy;
    socklen_t size = proxy.capacity();
    getpeername(render.wire.descriptor(), proxy.data(), &size);
    render.reply(200, {}, std::to_string(proxy.port()));
  });
  start("cache: false", "origin: {url: 'ORIGIN', idle_timeout: 0}");
  std::set<unsigned long> used;
  for (int i = 0; i < 20; ++i) {
    for (const Message& answer : {raw(request_text("/", {"Content-Length: 1"}, "POST") + 'x'), get()}) {
      ASSERT_EQ(answer.status(), 200);
      used.insert(std::stoul(answer.body));
    }
  }
  ASSERT_TRUE(eventually([&] { return origin.open_connections() == 0; }));

  const auto port_of = [](const std::string& end) {
    return std::strtoul(end.substr(end.find(':') + 1).c_str(), nullptr, 16);
  };
  std::ifstream sockets("/proc/net/tcp");
  ASSERT_TRUE(sockets.is_open());
  for (std::string number, local, remote, state, rest; sockets >> number >> local >> remote >> state;
       std::getline(sockets, rest)) {
    const bool is_ours = used.contains(port_of(local)) && port_of(remote) == origin.address().port();
    EXPECT_FALSE(is_ours && state == "06") << local << " is in TIME_WAIT";
  }
}

TEST_F(Connecting, AnOriginThatClosesItsSideAlongWithAnAnswerHoldsUpNobody) {
  origin.handle([](Render& render) {
    // Corked, the answer and the end arrive as one event.
    const int closes = render.number % 3 == 0 ? 1 : 0;
    setsockopt(render.wire.descriptor(), IPPROTO_TCP, TCP_CORK, &closes, sizeof(closes));
    render.page();
    if (closes == 0) return;
    render.wire.finish_writing();
    render.wire.read(SIZE_MAX);
  });
  start("cache: false", "workers: 1");
  for (int i = 0; i < 12; ++i) ASSERT_EQ(get().status(), 200);
}

}  // namespace herdless::test
