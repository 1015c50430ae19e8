#include "net/stream.hpp"
#include "support/loop_test.hpp"
#include "support/wire.hpp"

namespace herdless::test {

// A stream that has just taken all of a client's bytes, as between two of its requests.
class EdgeWait : public LoopTest {
 protected:
  EdgeWait() {
    std::array<int, 2> ends{};
    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    client.emplace(ends[0]);
    stream.emplace(net::Socket(loop, ends[1]));
  }

  net::Stream::Read read() { return stream->try_read(buffer_); }
  Task<> take_all() {
    co_await stream->readable(net::never);
    EXPECT_GT(read().size, 0U);
  }
  // It begins so late that only an edge can end it.
  net::Wait next_edge(Duration patience) {
    return stream->readable_again(net::now() + 1h, net::now() + patience);
  }

  std::optional<Wire> client;
  std::optional<net::Stream> stream;

 private:
  std::array<char, 8> buffer_{};
};

TEST_F(EdgeWait, ItEndsOnceForEachArrivalAndNotOtherwise) {
  run([&]() -> Task<> {
    client->send("a");
    co_await take_all();
    co_await next_edge(1ms);  // the first after a public wait may end for nothing
    for (int i = 0; i < 100; ++i) {
      if (i % 10 == 0) {
        const net::Wake quiet = co_await next_edge(1ms);
        EXPECT_EQ(quiet, net::Wake::timeout);
      }
      client->send("b");
      const net::Wake wake = co_await next_edge(20s);
      EXPECT_EQ(wake, net::Wake::ready);
      EXPECT_EQ(read().size, 1U);
    }
  });
}

TEST_F(EdgeWait, BytesThatAReadLeftBehindNeedNoEdge) {
  run([&]() -> Task<> {
    client->send("0123456789");
    co_await take_all();
    const net::Wake wake = co_await next_edge(20s);
    EXPECT_EQ(wake, net::Wake::ready);
    EXPECT_EQ(read().size, 2U);
  });
}

TEST_F(EdgeWait, ACloseThatSharedItsEdgeWithTheLastBytesIsStillNoticed) {
  run([&]() -> Task<> {
    client->send("a");
    client->finish_writing();
    co_await take_all();
    const net::Wake wake = co_await stream->readable_again(net::now() - 1s, net::now() + 20s);
    EXPECT_EQ(wake, net::Wake::ready);
    EXPECT_EQ(read().fault, net::Fault::closed);
  });
}

TEST_F(EdgeWait, ASocketMayGoWhileItsWaitIsStillWithTheReactor) {
  run([&]() -> Task<> {
    client->send("a");
    co_await take_all();
    co_await next_edge(1ms);
    stream.reset();
    co_await net::sleep_for(loop, 1ms);
    EXPECT_TRUE(client->is_closed());
  });
}

}  // namespace herdless::test
