#pragma once

#include "net/address.hpp"
#include "net/limits.hpp"
#include "net/loop.hpp"

namespace herdless::net {

// A socket of one loop, which says when it is ready. A timeout leaves it open, so that an error
// response can still follow.
class Socket {
 public:
  struct State;

  explicit Socket(Loop& loop);
  // Takes over a connected descriptor.
  Socket(Loop& loop, int connected);
  Socket(Socket&&) noexcept = default;
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  Task<Fault> connect(Address address, Time deadline);
  int descriptor() const { return descriptor_; }
  Address local_address() const;
  // For a call that cannot say MSG_DONTWAIT. Most connections end without one, and are spared the system
  // call.
  void never_block();

  // It may end with nothing to read. With `has_input`, which the caller holds, it only gives others a turn.
  Wait readable(Time deadline, bool has_input = false);
  // As readable() and cheaper, for a socket whose last read took all the bytes that there were. It may be
  // up to a second late in noticing that the peer closed its side along with those.
  Wait readable_again(Time from, Time deadline);
  Wait writable(Time deadline);
  // Calls back once, unless a coroutine is waiting to read. An empty function withdraws it.
  void when_readable(std::function<void()> callback, bool has_input);
  bool is_awaiting_input() const;
  // While set, every wait to read ends as cancelled.
  void cancel_reads(bool cancelled);

 private:
  friend class Listener;
  explicit Socket(std::shared_ptr<State> connected);

  std::shared_ptr<State> state_;
  int descriptor_ = -1;
};

}  // namespace herdless::net
