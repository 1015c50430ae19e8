#pragma once

#include "net/edge_wait.hpp"
#include "net/socket.hpp"

namespace herdless::net {

struct Socket::State : Shared {
  explicit State(Loop::State& loop) : socket(loop.context), reading(loop, *this), writing(loop, *this) {}

  // Tells the loop of a descriptor that was taken over.
  EdgeSocket& watched();
  void watch_reads(bool has_input, bool is_exact);
  void notify_reader();
  static void end_watch(Shared& self);

  EdgeSocket socket;
  int unwatched = -1;
  Left left = Left::unknown;
  bool is_non_blocking = false;
  Suspension reading;
  Suspension writing;
  std::function<void()> on_readable;
  // A wait that timed out stays with Asio, and serves the next.
  bool watches_reads = false;
  bool awaits_edge = false;  // of the latest watch
  bool watches_writes = false;
  bool reads_cancelled = false;
  error_code connect_error;
};

asio::generic::stream_protocol::endpoint endpoint_of(const Address& address);
Address address_of(const asio::generic::stream_protocol::endpoint& endpoint);

}  // namespace herdless::net
