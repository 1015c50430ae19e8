#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace herdless::net {

// An IP address and a port, or the path of a Unix socket.
class Address {
 public:
  using Octets = std::array<uint8_t, 16>;

  Address() = default;
  Address(const sockaddr* address, socklen_t size);
  // A literal IPv4 or IPv6 address; the latter with or without brackets.
  static std::optional<Address> parse(std::string_view host, uint16_t port);
  // Nothing if the path is too long.
  static std::optional<Address> of_unix_socket(std::string_view path);
  static Address local_end_of(int socket);

  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  socklen_t size() const {
    return storage_.sin6_family == AF_UNIX ? sizeof(sockaddr_un)
           : is_v6()                       ? sizeof(sockaddr_in6)
                                           : sizeof(sockaddr_in);
  }
  bool is_v6() const { return storage_.sin6_family == AF_INET6; }
  uint16_t port() const { return ntohs(storage_.sin6_port); }
  Octets octets() const;  // IPv4 in its mapped form
  bool is_loopback() const;
  bool is_unspecified() const;

  std::string host() const;
  std::string subscriber() const;  // an IPv4 address, or the /64 of an IPv6 one
  std::string text() const;        // host:port, as in a URL
  bool operator==(const Address& other) const { return octets() == other.octets() && port() == other.port(); }

 private:
  // A sockaddr_in starts with the same family and port, and a sockaddr_un with the same family.
  struct Storage : sockaddr_in6 {
    std::array<char, sizeof(sockaddr_un) - sizeof(sockaddr_in6)> rest;
  };
  Storage storage_{};
};

// Blocks. Empty if the name does not resolve.
std::vector<Address> resolve_name(const std::string& host, uint16_t port);

class Network {
 public:
  // CIDR notation, or a single address.
  static std::optional<Network> parse(std::string_view text);
  bool contains(const Address& address) const;

 private:
  Address::Octets prefix_{};
  size_t bits_ = 0;
};

}  // namespace herdless::net
