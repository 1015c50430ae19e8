#pragma once

#include <vector>

#include "net/server.hpp"

namespace herdless::net {

// Accepts on one address, and deals the connections out to the servers in turn.
class Listener {
 public:
  // Throws if the address cannot be bound. It runs on the loop of the first server. It takes over
  // `inherited`, if that is a socket that listens there already.
  Listener(const Address& address, std::vector<Server*> servers, int inherited = -1);

  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  const Address& address() const { return address_; }  // with the real port, where 0 was asked for
  // Connections that are open keep the certificate that they got.
  void set_entrance(EntrancePtr entrance) { entrance_ = std::move(entrance); }
  Task<> run();
  // Takes in those who have connected already, and refuses everyone after them.
  void close();
  // Leaves everyone to the other process that has the socket.
  void let_go();
  int descriptor() const;

 private:
  struct Acceptor;

  // False if the process is short of descriptors or memory.
  bool accept_some(int most);

  std::vector<Server*> servers_;
  std::shared_ptr<Acceptor> acceptor_;
  Address address_;
  EntrancePtr entrance_ = std::make_shared<Entrance>();
  size_t next_ = 0;
};

}  // namespace herdless::net
