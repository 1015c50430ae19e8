#pragma once

#include <span>
#include <string_view>

#include "http/message/bytes.hpp"
#include "net/socket.hpp"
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

// A socket that carries bytes, with or without TLS. One coroutine may read while another writes.
class Stream : public Socket {
 public:
  struct Read {
    size_t size = 0;
    Fault fault = Fault::none;  // again, closed or reset where the size is 0
  };

  explicit Stream(Socket socket) : Socket(std::move(socket)) {}
  Stream(Stream&&) = delete;  // OpenSSL holds its address

  // Returns the error, or an empty string on success.
  Task<std::string> start_tls(TlsSession session, Time deadline);
  bool has_agreed_on_http2() const;
  bool has_tls() const { return tls_ != nullptr; }
  bool has_received_tls() const;

  Read try_read(std::span<char> into) { return tls_ ? try_read_tls(into) : receive(into); }
  // Reads without consuming. Call it only before TLS has started.
  Read try_peek(std::span<char> into) const;
  // Accepts a close without TLS's close_notify. A tunnel's own protocol knows whether it was cut short.
  void accept_close_without_notice() { accepts_bare_close_ = true; }

  // Sends what the socket takes, and removes that from `data`.
  Fault try_write(Outgoing& data);
  // Fails once the peer has taken nothing for `timeout`.
  Task<Fault> write(Outgoing data, Duration timeout);

  void finish_writing();
  // Closing with unread input resets the connection, which can destroy the response on its way.
  Task<> close_gently(Duration longest = 30s);
  // Tells a TLS peer that the close which follows is deliberate.
  void end_tls();
  // Fails every read and write, those under way too.
  void shut_down();
  // Makes closing an error that the peer can see.
  void reset_on_close();

 private:
  struct TlsTransport;
  Read receive(std::span<char> into);
  Read try_read_tls(std::span<char> into);
  Fault try_write_tls(Outgoing& data);

  TlsSession tls_{nullptr, nullptr};
  bool more_records_follow_ = false;
  bool has_met_end_ = false;
  bool accepts_bare_close_ = false;
};

}  // namespace herdless::net
