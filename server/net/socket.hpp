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
  // What the last read left in the socket, unless more has come since.
  enum class Left {
    unknown,
    no_bytes,  // the peer's close may have come along with the last bytes
    nothing,
  };

  explicit Socket(Loop& loop);
  // Takes over a descriptor. The loop learns of it at the first wait, which a short connection never has.
  Socket(Loop& loop, int connected, bool is_non_blocking = false);
  Socket(Socket&&) noexcept = default;
  Socket& operator=(Socket&&) = delete;
  ~Socket();

  Task<Fault> connect(Address address, Time deadline);
  int descriptor() const { return descriptor_; }
  Address local_address() const;
  // Makes the socket non-blocking, for calls such as sendfile that have no MSG_DONTWAIT.
  void never_block();
  // Lets the next wait do without a system call.
  void note_read(Left left);

  // It may end with nothing to read. If input is held already, it only lets other tasks run first.
  Wait readable(Time deadline);
  // This is a cheaper readable(), for a wait that began at `from`. It may be up to a second late in noticing
  // that the peer closed its side along with the last bytes that were read.
  Wait readable_again(Time from, Time deadline);
  Wait writable(Time deadline);
  // Calls back once, unless a coroutine is waiting to read. An empty function withdraws it. Unless
  // `is_exact`, it is cheaper, and misses a close that came along with the last bytes.
  void when_readable(std::function<void()> callback, bool is_exact = true);
  // Returns false if it has been watched since the last read, and nothing has come.
  bool may_have_input() const;
  bool holds_input() const { return holds_input_; }
  // While set, every wait to read ends as cancelled.
  void cancel_reads(bool cancelled);
  // Ends the wait to read that is under way as if input had come, so that the reader looks at its state
  // again.
  void wake_reader();

 protected:
  bool holds_input_ = false;  // TLS holds bytes that it has already read from the descriptor

 private:
  std::shared_ptr<State> state_;
  int descriptor_ = -1;
};

}  // namespace herdless::net
