#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <string_view>

namespace bench {

using TlsContext = std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)>;

// Offers TLS 1.3 with one cipher, so that every server has to use the same.
TlsContext make_tls_context();

// A client on loopback with one request under way at most. It throws on any reply but the expected one.
class Connection {
 public:
  // Without a context it speaks plain HTTP.
  Connection(int port, SSL_CTX* tls);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  int descriptor() const { return socket_; }

  // `body` must outlive the reply.
  void ask(std::string_view request, std::string_view body);

  // Blocks if nothing has arrived. Returns false once the server has closed after a whole reply.
  bool receive();

  bool answered() const { return !in_head_ && expected_.empty(); }

 private:
  void take(std::string_view bytes);
  void check_head(std::string_view head) const;

  int socket_;
  std::unique_ptr<SSL, decltype(&SSL_free)> tls_{nullptr, SSL_free};
  bool in_head_ = false;
  std::string partial_head_;
  std::string_view expected_;  // what is still to come of the body
};

}  // namespace bench
