#pragma once

#include <atomic>
#include <memory>
#include <unordered_set>
#include <vector>

#include "net/entrance.hpp"
#include "net/http1/message_reader.hpp"

namespace herdless::net {

// How long a draining server waits for a request that may be on its way.
constexpr Duration drain_grace = 1s;

// A protocol's part of a client's connection.
class Connection {
 public:
  virtual ~Connection() = default;
  // Called if the server begins to drain while it runs.
  virtual void drain() = 0;
};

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
  // Both take over a descriptor that does not block.
  void adopt(int descriptor, const Address& peer, const EntrancePtr& entrance);
  // From any thread.
  void adopt_from_elsewhere(int descriptor, const Address& peer, const EntrancePtr& entrance);

  // From any thread.
  size_t connection_count() const { return own_connections_.load(std::memory_order_relaxed); }
  // Lets requests under way finish, closes everything else, and calls back when nothing is left.
  void drain(std::function<void()> drained);

  // The rest is for its connections.
  const Limits& limits() const { return limits_; }
  bool is_draining() const { return draining_; }
  Task<> handle(Exchange& exchange) { return handler_(exchange); }
  std::unique_ptr<Workspace> borrow_workspace();
  void return_workspace(std::unique_ptr<Workspace> workspace);

 private:
  struct Caller;

  // Counts a connection, unless that would pass the limit.
  bool count_in();
  Task<> serve(Socket socket, Address address, EntrancePtr entrance, bool over_limit);
  template <typename Protocol>
  Task<> converse(Caller& caller);
  Task<> close_late_entrants();

  Loop& loop_;
  Limits limits_;
  std::atomic<size_t> max_connections_;  // for the listeners' threads
  std::atomic<size_t>& open_connections_;
  std::atomic<size_t> own_connections_{0};
  Handler handler_;
  std::unordered_set<Caller*> callers_;
  std::vector<std::unique_ptr<Workspace>> spare_workspaces_;
  bool draining_ = false;
  std::function<void()> drained_;
};

}  // namespace herdless::net
