#pragma once

#include <boost/asio/ip/address.hpp>
#include <boost/asio/ip/network_v6.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace herdless::net {

// An IP address and a port, or the path of a Unix socket.
class Address {
 public:
  using Ip = boost::asio::ip::address;

  Address() = default;
  Address(Ip ip, uint16_t port) : ip_(std::move(ip)), port_(port) {}
  // Takes a literal IPv4 or IPv6 address. The latter may have brackets.
  static std::optional<Address> parse(std::string_view host, uint16_t port);
  // Returns nothing if the path is too long.
  static std::optional<Address> of_unix_socket(std::string_view path);

  const Ip& ip() const { return ip_; }
  uint16_t port() const { return port_; }
  const std::string& socket_path() const { return socket_path_; }  // empty for an IP address

  std::string host() const;
  std::string subscriber() const;  // an IPv4 address, or the /64 of an IPv6 one
  std::string text() const;        // host:port, as in a URL
  bool operator==(const Address& other) const = default;

 private:
  Ip ip_;
  uint16_t port_ = 0;
  std::string socket_path_;
};

// This call blocks. The result is empty if the name does not resolve.
std::vector<Address> resolve_name(const std::string& host, uint16_t port);

class Network {
 public:
  // Takes CIDR notation, or a single address.
  static std::optional<Network> parse(std::string_view text);
  bool contains(const Address& address) const;
  bool operator==(const Network& other) const = default;

 private:
  boost::asio::ip::network_v6 network_;  // IPv4 in its mapped form
};

}  // namespace herdless::net
