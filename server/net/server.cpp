#include "net/server.hpp"

#include "net/http1/connection.hpp"

namespace herdless::net {

bool Server::count_in() {
  const bool fits = open_connections_++ < max_connections_;
  if (!fits) --open_connections_;
  return fits;
}

void Server::adopt(Socket socket, const Address& peer, const std::shared_ptr<const TlsContext>& tls) {
  loop_.spawn(serve(std::move(socket), peer, tls, !count_in()));
}

void Server::adopt_from_elsewhere(int descriptor, const Address& peer,
                                  const std::shared_ptr<const TlsContext>& tls) {
  loop_.post([this, descriptor, peer, tls, over_limit = !count_in()] {
    loop_.spawn(serve(Socket(loop_, descriptor), peer, tls, over_limit));
  });
}

Task<> Server::serve(Socket socket, Address peer, std::shared_ptr<const TlsContext> tls, bool over_limit) {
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
  Http1Connection connection(*this, std::move(socket), peer);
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
