#include "net/server.hpp"

#include "net/http1/connection.hpp"

namespace herdless::net {

void Server::adopt(int socket, const Address& peer, const std::shared_ptr<const TlsContext>& tls,
                   bool is_own_thread) {
  const bool over_limit = open_connections_++ >= max_connections_;
  if (over_limit) --open_connections_;
  const auto start = [this, socket, peer, tls, over_limit] {
    loop_.spawn(serve(socket, peer, tls, over_limit));
  };
  if (is_own_thread) {
    start();
  } else {
    loop_.post(start);
  }
}

Task<> Server::serve(int socket, Address peer, std::shared_ptr<const TlsContext> tls, bool over_limit) {
  struct Registration {
    Server& server;
    bool counted;
    Http1Connection* connection = nullptr;
    ~Registration() {
      if (counted) --server.open_connections_;
      server.connections_.erase(connection);
      if (server.connections_.empty() && server.drained_) std::exchange(server.drained_, nullptr)();
    }
  } registration{*this, !over_limit};
  Http1Connection connection(*this, socket, peer);
  registration.connection = &connection;
  connections_.insert(&connection);
  if (tls) {
    const bool secured = co_await connection.secure(*tls);
    if (!secured) co_return;
  }
  co_await connection.run(over_limit);
}

void Server::drain(std::function<void()> drained) {
  draining_ = true;
  if (connections_.empty()) return drained();
  drained_ = std::move(drained);
  for (Http1Connection* connection : connections_) connection->drain();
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
