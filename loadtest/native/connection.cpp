#include "connection.hpp"

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "system.hpp"

namespace bench {

TlsContext make_tls_context() {
  TlsContext context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context || !SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) ||
      !SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256")) {
    throw std::runtime_error("OpenSSL refused the settings");
  }
  SSL_CTX_set_read_ahead(context.get(), 1);
  return context;
}

Connection::Connection(int port, SSL_CTX* tls) : socket_(checked(socket(AF_INET, SOCK_STREAM, 0), "socket")) {
  const timeval patience{30, 0};
  checked(setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience), "setsockopt");
  const sockaddr_in address = loopback(port);
  checked(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  if (!tls) return;
  switch_on(socket_, IPPROTO_TCP, TCP_NODELAY);  // or the first request waits behind the handshake
  tls_.reset(SSL_new(tls));
  if (!tls_ || !SSL_set_fd(tls_.get(), socket_) || SSL_connect(tls_.get()) != 1) {
    throw std::runtime_error("the TLS handshake failed");
  }
}

Connection::~Connection() {
  close(socket_);
}

void Connection::ask(std::string_view request, std::string_view body) {
  in_head_ = true;
  expected_ = body;
  const ssize_t sent = tls_ ? SSL_write(tls_.get(), request.data(), static_cast<int>(request.size()))
                            : send(socket_, request.data(), request.size(), 0);
  if (sent != std::ssize(request)) throw std::runtime_error("a request could not be sent");
}

bool Connection::receive() {
  static std::array<char, 128 << 10> buffer;
  do {
    const ssize_t size = tls_ ? SSL_read(tls_.get(), buffer.data(), buffer.size())
                              : recv(socket_, buffer.data(), buffer.size(), 0);
    if (size <= 0) {
      if (!answered()) throw std::runtime_error("a reply was cut short");
      return false;
    }
    take({buffer.data(), static_cast<std::size_t>(size)});
  } while (tls_ && !answered() && SSL_has_pending(tls_.get()));  // epoll cannot see OpenSSL's buffer
  return true;
}

void Connection::take(std::string_view bytes) {
  if (in_head_) {
    if (!partial_head_.empty()) bytes = partial_head_.append(bytes);
    const std::size_t end = bytes.find("\r\n\r\n");
    if (end == std::string_view::npos) {
      if (partial_head_.empty()) partial_head_ = bytes;
      return;
    }
    check_head(bytes.substr(0, end + 2));
    bytes.remove_prefix(end + 4);
    in_head_ = false;
  }
  if (!expected_.starts_with(bytes)) throw std::runtime_error("a wrong body");
  expected_.remove_prefix(bytes.size());
  partial_head_.clear();
}

void Connection::check_head(std::string_view head) const {
  constexpr std::string_view name = "\r\ncontent-length:";
  if (head.starts_with("HTTP/1.1 200")) {
    for (std::size_t at = head.find('\r'); at < head.size() - 2; at = head.find('\r', at + 1)) {
      if (head.size() - at < name.size() || strncasecmp(&head[at], name.data(), name.size()) != 0) continue;
      if (std::strtoul(&head[at + name.size()], nullptr, 10) == expected_.size()) return;
    }
  }
  throw std::runtime_error("a wrong status or length:\n" + std::string(head));
}

}  // namespace bench
