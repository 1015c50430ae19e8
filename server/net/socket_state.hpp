#pragma once

#include "net/edge_wait.hpp"
#include "net/socket.hpp"

namespace herdless::net {

struct Socket::State : Shared {
  explicit State(Loop::State& loop) : socket(loop.context), reading(loop, *this), writing(loop, *this) {}

  void watch_reads(bool has_input);
  void tell_reader();

  EdgeSocket socket;
  Parking reading;
  Parking writing;
  std::function<void()> on_readable;
  // A wait that timed out stays with Asio, and serves the next.
  bool watches_reads = false;
  bool watches_writes = false;
  bool reads_cancelled = false;
  error_code connect_error;
};

asio::generic::stream_protocol::endpoint endpoint_of(const Address& address);
Address address_of(const asio::generic::stream_protocol::endpoint& endpoint);

}  // namespace herdless::net
