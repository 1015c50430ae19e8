#pragma once

#include <atomic>
#include <memory>
#include <unordered_set>
#include <vector>

#include "net/exchange.hpp"
#include "net/http1/message_reader.hpp"

namespace herdless::net {

class Http1Connection;

// What a connection needs only while a request is under way. An idle one gives it back.
struct Workspace {
  MessageReader reader;
  Incoming incoming;
  std::string out;
};

// The client connections of one loop.
class Server {
 public:
  // `open_connections` is shared by the servers that share limits.max_connections.
  Server(Loop& loop, const Limits& limits, std::atomic<size_t>& open_connections, Handler handler)
      : loop_(loop),
        limits_(limits),
        max_connections_(limits.max_connections),
        open_connections_(open_connections),
        handler_(std::move(handler)) {}

  Loop& loop() { return loop_; }
  void set_limits(const Limits& limits) { limits_ = limits, max_connections_ = limits.max_connections; }
  void adopt(Socket socket, const Address& peer, const std::shared_ptr<const TlsContext>& tls);
  // From any thread.
  void adopt_from_elsewhere(int descriptor, const Address& peer,
                            const std::shared_ptr<const TlsContext>& tls);

  // Lets requests under way finish, closes everything else, and calls back when nothing is left.
  void drain(std::function<void()> drained);

 private:
  friend class Http1Connection;
  // Counts a connection, unless that would pass the limit.
  bool count_in();
  Task<> serve(Socket socket, Address peer, std::shared_ptr<const TlsContext> tls, bool over_limit);
  std::unique_ptr<Workspace> borrow_workspace();
  void return_workspace(std::unique_ptr<Workspace> workspace);

  Loop& loop_;
  Limits limits_;
  std::atomic<size_t> max_connections_;  // for the listener's thread
  std::atomic<size_t>& open_connections_;
  Handler handler_;
  std::unordered_set<Http1Connection*> connections_;
  std::vector<std::unique_ptr<Workspace>> spare_workspaces_;
  bool draining_ = false;
  std::function<void()> drained_;
};

}  // namespace herdless::net
