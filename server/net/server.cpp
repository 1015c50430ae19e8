#include "net/server.hpp"

#include "net/http1/connection.hpp"
#include "net/http2/connection.hpp"
#include "observe/log.hpp"

namespace herdless::net {

Incoming& Workspace::new_request(int version) {
  incoming.head.method.clear();
  incoming.head.target.clear();
  incoming.head.fields.clear();
  incoming.head.version = version;
  incoming.framing = {};
  incoming.upgrade.clear();
  incoming.keep_alive = incoming.expects_continue = false;
  incoming.fault = Fault::none;
  return incoming;
}

void log_dropped(const Peer& peer, Fault fault, std::string_view what) {
  const std::string_view text = explain_client_fault(fault).text;
  observe::log_warning(text, concat("dropped ", what, peer.host, ": ", text));
}

void Server::adopt(int descriptor, const Address& peer, const ConnectionSetupPtr& setup,
                   const Server& accepter) {
  ++own_connections_;
  const bool over_limit = open_connections_++ >= max_connections_;
  if (over_limit) --open_connections_;
  if (&accepter == this) return loop_.spawn(serve(descriptor, peer, setup, over_limit));
  loop_.post([=, this] { loop_.spawn(serve(descriptor, peer, setup, over_limit)); });
}

struct Server::Client {
  Client(Server& home, int descriptor, const Address& address, bool is_over_limit)
      : server(home),
        stream(Socket(home.loop_, descriptor, true)),
        peer{address, address.host()},
        over_limit(is_over_limit) {
    server.clients_.insert(this);
  }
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

Task<> Server::serve(int descriptor, Address address, ConnectionSetupPtr setup, bool over_limit) {
  using Protocol = ConnectionSetup::Protocol;
  Client client(*this, descriptor, address, over_limit);
  const Protocol protocol =
      co_await setup->admit(loop_, client.stream, client.peer, now() + limits_.head_timeout);
  if (protocol == Protocol::none) co_return;
  const auto connection =
      protocol == Protocol::http2
          ? std::unique_ptr<Connection>(std::make_unique<Http2Connection>(*this, client.stream, client.peer))
          : std::make_unique<Http1Connection>(*this, client.stream, client.peer);
  client.connection = connection.get();
  co_await connection->run(over_limit);
}

void Server::drain(Endless endless, std::function<void()> drained) {
  drain_ = endless;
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
