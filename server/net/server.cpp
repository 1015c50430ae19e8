#include "net/server.hpp"

#include "net/http1/connection.hpp"
#include "net/http2/connection.hpp"

namespace herdless::net {

bool Server::count_connection() {
  ++own_connections_;
  const bool fits = open_connections_++ < max_connections_;
  if (!fits) --open_connections_;
  return fits;
}

void Server::adopt(int descriptor, const Address& peer, const ConnectionSetupPtr& setup) {
  loop_.spawn(serve(Socket(loop_, descriptor, true), peer, setup, !count_connection()));
}

void Server::adopt_from_other_thread(int descriptor, const Address& peer, const ConnectionSetupPtr& setup) {
  loop_.post([this, descriptor, peer, setup, over_limit = !count_connection()] {
    loop_.spawn(serve(Socket(loop_, descriptor, true), peer, setup, over_limit));
  });
}

struct Server::Client {
  Client(Server& home, Socket socket, const Address& address, bool is_over_limit)
      : server(home), stream(std::move(socket)), peer{address, address.host()}, over_limit(is_over_limit) {
    server.clients_.insert(this);
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    if (!over_limit) --server.open_connections_;
    --server.own_connections_;
    server.clients_.erase(this);
    if (server.clients_.empty() && server.drained_) std::exchange(server.drained_, nullptr)();
  }

  Server& server;
  Stream stream;
  Peer peer;
  bool over_limit;
  Connection* connection = nullptr;  // null until the setup has ended
};

template <typename Protocol>
Task<> Server::run_protocol(Client& client) {
  Protocol connection(*this, client.stream, client.peer);
  client.connection = &connection;
  co_await connection.run(client.over_limit);
}

Task<> Server::serve(Socket socket, Address address, ConnectionSetupPtr setup, bool over_limit) {
  using Protocol = ConnectionSetup::Protocol;
  Client client(*this, std::move(socket), address, over_limit);
  Protocol protocol = Protocol::http1;
  if (!setup->is_plain())
    protocol = co_await setup->admit(loop_, client.stream, client.peer, now() + limits_.head_timeout);
  if (protocol == Protocol::none) co_return;
  Task<> running = protocol == Protocol::http2 ? run_protocol<Http2Connection>(client)
                                               : run_protocol<Http1Connection>(client);
  co_await running;
}

void Server::drain(Endless endless, std::function<void()> drained) {
  endless_ = endless;
  draining_ = true;
  if (clients_.empty()) return drained();
  drained_ = std::move(drained);
  for (const Client* client : clients_) {
    if (client->connection != nullptr) client->connection->drain();
  }
  loop_.spawn(cancel_slow_setups());
}

// A handshake takes a few round trips more than a request.
Task<> Server::cancel_slow_setups() {
  co_await sleep_for(loop_, 2 * drain_grace);
  for (Client* client : clients_) {
    if (client->connection == nullptr) client->stream.cancel_reads(true);
  }
}

cache::Reservation Server::reservation(const Peer& peer, cache::Purpose purpose) const {
  return {transit_, peer.address.ip().is_v6() ? peer.address.subscriber() : peer.host, purpose};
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
