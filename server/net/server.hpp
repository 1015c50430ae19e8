#pragma once

#include <atomic>
#include <memory>
#include <unordered_set>
#include <vector>

#include "cache/budget/transit.hpp"
#include "net/connection_setup.hpp"
#include "net/http1/message_reader.hpp"

namespace herdless::net {

// How long a draining server waits for a request that may be on its way.
constexpr Duration drain_grace = 1s;

// What a connection needs only while a request is under way. An idle one gives it back.
struct Workspace {
  // Empties the request, and keeps its buffers for the next one.
  Incoming& new_request(int version);

  MessageReader reader;
  Incoming incoming;
  std::string out;
};

// Returns the client for whom a trusted proxy has sent this request, or nothing if the peer is no such proxy.
using ClientBehind = std::function<std::optional<std::string>(const Peer&, const http::Fields& request)>;

// Logs that a connection or a stream was given up.
void log_dropped(const Peer& peer, Fault fault, std::string_view what = "");

// The client connections of one loop.
class Server {
 public:
  // What a drain does with responses that never end by themselves, such as event streams and WebSockets.
  enum class Endless { close, keep };

  // `open_connections` is shared by the servers that share limits.max_connections.
  Server(Loop& loop, const Limits& limits, std::atomic<size_t>& open_connections, cache::Transit& transit,
         Handler handler)
      : loop_(loop),
        limits_(limits),
        max_connections_(limits.max_connections),
        open_connections_(open_connections),
        transit_(transit),
        handler_(std::move(handler)) {}

  Loop& loop() { return loop_; }
  void set_limits(const Limits& limits) { limits_ = limits, max_connections_ = limits.max_connections; }
  // Takes over a descriptor that does not block. Call it on the thread of `accepter`.
  void adopt(int descriptor, const Address& peer, const ConnectionSetupPtr& setup, const Server& accepter);

  // Any thread may call this.
  size_t connection_count() const { return own_connections_.load(std::memory_order_relaxed); }
  // Lets requests under way finish, closes everything else, and calls back when nothing is left.
  void drain(Endless endless, std::function<void()> drained);

  ClientBehind client_behind = [](const Peer&, const http::Fields&) { return std::nullopt; };

  // Only its connections call the rest.
  const Limits& limits() const { return limits_; }
  bool is_draining() const { return drain_.has_value(); }
  bool closes_endless() const { return drain_ == Endless::close; }
  cache::Transit& transit() const { return transit_; }
  Task<> handle(Exchange& exchange) { return handler_(exchange); }
  std::unique_ptr<Workspace> borrow_workspace();
  void return_workspace(std::unique_ptr<Workspace> workspace);

 private:
  struct Client;

  Task<> serve(int descriptor, Address address, ConnectionSetupPtr setup, bool over_limit);
  Task<> cancel_slow_setups();

  Loop& loop_;
  Limits limits_;
  std::atomic<size_t> max_connections_;  // for the listeners' threads
  std::atomic<size_t>& open_connections_;
  cache::Transit& transit_;
  std::atomic<size_t> own_connections_{0};
  Handler handler_;
  std::unordered_set<Client*> clients_;
  std::vector<std::unique_ptr<Workspace>> spare_workspaces_;
  std::optional<Endless> drain_;  // set once it is draining
  std::function<void()> drained_;
};

// The HTTP/1 or HTTP/2 side of a client's connection.
class Connection {
 public:
  Connection(Server& server, Stream& stream, const Peer& peer)
      : server_(server), stream_(stream), peer_(peer) {}
  virtual ~Connection() = default;

  virtual Task<> run(bool over_limit) = 0;
  // The server calls this when it begins to drain.
  virtual void drain() = 0;

 protected:
  const Limits& limits() const { return server_.limits(); }

  Server& server_;
  Stream& stream_;
  const Peer& peer_;
};

}  // namespace herdless::net
