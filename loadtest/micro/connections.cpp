// How new connections scale from one thread to two. Each thread is a worker with its listener, and a client.
#include <benchmark/benchmark.h>

#include <deque>
#include <latch>
#include <thread>

#include "config/config.hpp"
#include "net/listener.hpp"

namespace herdless::micro {
namespace {

constexpr size_t callers_of_a_thread = 32;
constexpr size_t calls_of_a_caller = 500;

Task<> answer(net::Exchange& client) {
  static const http::ResponseHead head = http::ResponseHead::with_status(204);
  Task<net::Fault> sending = client.respond(head, http::Bytes());
  co_await sending;
}

struct Calls {
  net::Address address;
  std::latch callers;
  std::atomic<bool> has_failed{false};
};

Task<> call(net::Loop& loop, Calls& calls) {
  const net::Outgoing request{"GET / HTTP/1.1\r\nHost: site.test\r\nConnection: close\r\n\r\n", {}, {}};
  std::array<char, 512> response{};
  for (size_t i = 0; i < calls_of_a_caller; ++i) {
    net::Stream stream{net::Socket(loop)};
    co_await stream.connect(calls.address, net::now() + 5s);
    co_await stream.write(request, 5s);
    co_await stream.readable(net::now() + 5s);
    if (stream.try_read(response).size == 0) calls.has_failed = true;
    stream.reset_on_close();  // or the ports would run out
  }
  calls.callers.count_down();
}

struct Worker {
  explicit Worker(std::atomic<size_t>& open)
      : server(loop, config::defaults().limits, open, transit, answer) {}

  cache::Transit transit;
  net::Loop loop;
  net::Server server;
  std::optional<net::Listener> listener;
  std::jthread thread;
};

void connections(benchmark::State& state) {
  const auto threads = static_cast<size_t>(state.range());
  std::atomic<size_t> open{0};
  std::deque<Worker> workers;
  std::vector<net::Server*> servers;
  while (workers.size() < threads) servers.push_back(&workers.emplace_back(open).server);
  const std::vector<int> sockets = net::listen_on(*net::Address::parse("127.0.0.1", 0), threads);
  for (size_t i = 0; i < threads; ++i) {
    Worker& worker = workers[i];
    worker.listener.emplace(sockets[i], worker.server, servers, net::Listener::Distribution::when_uneven);
    worker.loop.post([&worker] { worker.loop.spawn(worker.listener->run()); });
    worker.thread = std::jthread([&worker] { worker.loop.run(); });
  }
  const size_t callers = threads * callers_of_a_thread;
  while (state.KeepRunningBatch(static_cast<int64_t>(callers * calls_of_a_caller))) {
    Calls calls{workers.front().listener->address(), std::latch(static_cast<ptrdiff_t>(callers))};
    for (size_t i = 0; i < callers; ++i) {
      net::Loop& loop = workers[i % threads].loop;
      loop.post([&] { loop.spawn(call(loop, calls)); });
    }
    calls.callers.wait();
    if (calls.has_failed) state.SkipWithError("a connection got no answer");
  }
  for (Worker& worker : workers) worker.loop.stop();
  for (Worker& worker : workers) worker.thread.join();
  state.SetItemsProcessed(state.iterations());
}

BENCHMARK(connections)->ArgName("threads")->DenseRange(1, 2)->UseRealTime()->MinTime(1);

}  // namespace
}  // namespace herdless::micro
