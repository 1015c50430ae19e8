#pragma once

#include <span>
#include <string_view>

#include "http/bytes.hpp"
#include "net/address.hpp"
#include "net/limits.hpp"
#include "net/loop.hpp"
#include "net/tls.hpp"

namespace herdless::net {

// Bytes to send in one go: a body and the framing on either side of it.
struct Outgoing {
  std::string_view before;
  http::Bytes body;
  std::string_view after;

  size_t size() const { return before.size() + body.size + after.size(); }
  void remove_prefix(size_t count);
};

// A connected socket. One coroutine may read while another writes.
class Stream {
 public:
  struct Read {
    size_t size = 0;
    Fault fault = Fault::none;  // again, closed or reset where the size is 0
  };

  Stream(Loop& loop, int socket) : descriptor_(loop, socket) {}
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  // A socket that is not yet connected, or -1.
  static int open_socket(const Address& address);
  Task<Fault> connect(Address address, Time deadline);

  // Gives what went wrong, or nothing.
  Task<std::string> start_tls(TlsSession session, Time deadline);

  Wait readable(Time deadline) { return descriptor_.readable(deadline, tls_has_input_); }
  Read try_read(std::span<char> into);
  bool may_have_input() const { return tls_has_input_ || descriptor_.may_have_input(); }
  void when_readable(std::function<void()> callback) {
    descriptor_.when_readable(std::move(callback), tls_has_input_);
  }
  void cancel_reads(bool cancelled) { descriptor_.cancel_reads(cancelled); }

  // Sends what the socket takes, and removes that from `data`.
  Fault try_write(Outgoing& data);
  // Fails once the peer has taken nothing for `patience`.
  Task<Fault> write(Outgoing data, Duration patience);

  void finish_writing();
  // Tells a TLS peer that the close which follows is deliberate.
  void end_tls();
  // Fails every read and write, those under way too.
  void shut_down();
  // Makes closing an error that the peer can see.
  void reset_on_close();
  int socket() const { return descriptor_.get(); }
  Address local_address() const { return Address::local_end_of(descriptor_.get()); }

 private:
  struct TlsTransport;
  Read receive(std::span<char> into);
  Read try_read_tls(std::span<char> into);
  Fault try_write_tls(Outgoing& data);

  Descriptor descriptor_;
  TlsSession tls_{nullptr, nullptr};
  bool tls_has_input_ = false;  // that it has taken from the socket already
  bool more_records_follow_ = false;
};

}  // namespace herdless::net
