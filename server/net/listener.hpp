#pragma once

#include <optional>
#include <vector>

#include "net/server.hpp"

namespace herdless::net {

// So many sockets that listen on one address, among which the kernel shares the callers. Throws if anything
// else listens there.
std::vector<int> listen_on(const Address& address, size_t count);

// Accepts on one socket, on the loop of its server.
class Listener {
 public:
  // How it shares its connections with the other servers.
  enum class Dealing {
    to_even_out,  // they have sockets of their own
    in_turn,
  };

  // It takes over the socket.
  Listener(int listening, Server& own, std::vector<Server*> all, Dealing dealing);

  const Address& address() const { return address_; }  // with the real port, where 0 was asked for
  // Connections that are open keep the certificate that they got.
  void set_entrance(const EntrancePtr& entrance);
  Task<> run();
  // Takes in those who have connected already, and refuses everyone after them.
  void close();
  // Leaves everyone to the other process that has the socket.
  void let_go() { socket_.reset(); }

 private:
  // False if the process is short of descriptors or memory.
  bool accept_some(int most);
  Server& choose_server();

  Server& own_;
  std::vector<Server*> all_;
  Dealing dealing_;
  std::optional<Socket> socket_;
  Address address_;
  EntrancePtr entrance_ = std::make_shared<Entrance>();
  size_t next_ = 0;
};

}  // namespace herdless::net
