#pragma once

#include <optional>
#include <vector>

#include "net/server.hpp"

namespace herdless::net {

// Opens `count` sockets on one address, among which the kernel shares the connections. Throws if anything
// else listens there.
std::vector<int> listen_on(const Address& address, size_t count);

// Accepts on one socket, on the loop of its server.
class Listener {
 public:
  // How it shares its connections with the other servers.
  enum class Distribution {
    when_uneven,  // each server has a socket of its own, so a connection moves only to even out the load
    round_robin,
  };

  // It takes over the socket.
  Listener(int listening, Server& own, std::vector<Server*> all, Distribution distribution);

  const Address& address() const { return address_; }  // with the real port, where 0 was asked for
  // Connections that are open keep the certificate that they got.
  void set_setup(const ConnectionSetupPtr& setup);
  Task<> run();
  // Accepts the connections that are already queued, and refuses later ones.
  void close();
  // Leaves all queued connections to the other process that has the socket.
  void let_go() { socket_.reset(); }

 private:
  // Returns false if the process is short of descriptors or memory.
  bool accept_some(int most);
  Server& choose_server();

  Server& own_;
  std::vector<Server*> all_;
  Distribution distribution_;
  std::optional<Socket> socket_;
  Address address_;
  ConnectionSetupPtr setup_ = std::make_shared<ConnectionSetup>();
  size_t next_ = 0;
};

}  // namespace herdless::net
