#include "net/server.hpp"

#include "net/http1/connection.hpp"
#include "net/http2/connection.hpp"

namespace herdless::net {

bool Server::count_in() {
  ++own_connections_;
  const bool fits = open_connections_++ < max_connections_;
  if (!fits) --open_connections_;
  return fits;
}

void Server::adopt(int descriptor, const Address& peer, const EntrancePtr& entrance) {
  loop_.spawn(serve(Socket(loop_, descriptor, true), peer, entrance, !count_in()));
}

void Server::adopt_from_elsewhere(int descriptor, const Address& peer, const EntrancePtr& entrance) {
  loop_.post([this, descriptor, peer, entrance, over_limit = !count_in()] {
    loop_.spawn(serve(Socket(loop_, descriptor, true), peer, entrance, over_limit));
  });
}

struct Server::Caller {
  Caller(Server& home, Socket socket, const Address& address, bool is_over_limit)
      : server(home), stream(std::move(socket)), peer{address, address.host()}, over_limit(is_over_limit) {
    server.callers_.insert(this);
  }
  Caller(const Caller&) = delete;
  Caller& operator=(const Caller&) = delete;
  ~Caller() {
    if (!over_limit) --server.open_connections_;
    --server.own_connections_;
    server.callers_.erase(this);
    if (server.callers_.empty() && server.drained_) std::exchange(server.drained_, nullptr)();
  }

  Server& server;
  Stream stream;
  Peer peer;
  bool over_limit;
  Connection* connection = nullptr;  // once it is through the entrance
};

template <typename Protocol>
Task<> Server::converse(Caller& caller) {
  Protocol connection(*this, caller.stream, caller.peer);
  caller.connection = &connection;
  co_await connection.run(caller.over_limit);
}

Task<> Server::serve(Socket socket, Address address, EntrancePtr entrance, bool over_limit) {
  using Protocol = Entrance::Protocol;
  Caller caller(*this, std::move(socket), address, over_limit);
  Protocol protocol = Protocol::http1;
  if (!entrance->is_plain())
    protocol = co_await entrance->admit(loop_, caller.stream, caller.peer, now() + limits_.head_timeout);
  if (protocol == Protocol::none) co_return;
  Task<> conversation =
      protocol == Protocol::http2 ? converse<Http2Connection>(caller) : converse<Http1Connection>(caller);
  co_await conversation;
}

void Server::drain(std::function<void()> drained) {
  draining_ = true;
  if (callers_.empty()) return drained();
  drained_ = std::move(drained);
  for (const Caller* caller : callers_) {
    if (caller->connection != nullptr) caller->connection->drain();
  }
  loop_.spawn(close_late_entrants());
}

// A handshake takes a few round trips more than a request.
Task<> Server::close_late_entrants() {
  co_await sleep_for(loop_, 2 * drain_grace);
  for (Caller* caller : callers_) {
    if (caller->connection == nullptr) caller->stream.cancel_reads(true);
  }
}

std::unique_ptr<Workspace> Server::borrow_workspace() {
  if (spare_workspaces_.empty()) return std::make_unique<Workspace>();
  auto workspace = std::move(spare_workspaces_.back());
  spare_workspaces_.pop_back();
  return workspace;
}

void Server::return_workspace(std::unique_ptr<Workspace> workspace) {
  constexpr size_t max_spare = 64;
  if (!workspace || spare_workspaces_.size() >= max_spare) return;
  if (workspace->reader.capacity() > MessageReader::body_read_size) return;
  workspace->reader.discard();
  spare_workspaces_.push_back(std::move(workspace));
}

}  // namespace herdless::net
