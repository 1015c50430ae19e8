#include "net/address.hpp"

#include <arpa/inet.h>
#include <netdb.h>

#include <algorithm>
#include <cstring>

#include "http/text.hpp"

namespace herdless::net {
namespace {

constexpr size_t mapped_prefix = 12;  // bytes before an IPv4 address in its IPv6 form

}  // namespace

Address::Address(const sockaddr* address, socklen_t size) {
  std::memcpy(static_cast<void*>(&storage_), address, std::min<size_t>(size, sizeof(storage_)));
}

std::optional<Address> Address::parse(std::string_view host, uint16_t port) {
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string text(bracketed ? host.substr(1, host.size() - 2) : host);
  sockaddr_in v4{AF_INET, htons(port), {}, {}};
  if (inet_pton(AF_INET, text.c_str(), &v4.sin_addr) == 1)
    return Address(reinterpret_cast<sockaddr*>(&v4), sizeof(v4));
  sockaddr_in6 v6{AF_INET6, htons(port), 0, {}, 0};
  if (inet_pton(AF_INET6, text.c_str(), &v6.sin6_addr) == 1)
    return Address(reinterpret_cast<sockaddr*>(&v6), sizeof(v6));
  return std::nullopt;
}

std::optional<Address> Address::of_unix_socket(std::string_view path) {
  sockaddr_un local{AF_UNIX, {}};
  if (path.size() >= sizeof(local.sun_path)) return std::nullopt;
  path.copy(local.sun_path, path.size());
  return Address(reinterpret_cast<sockaddr*>(&local), sizeof(local));
}

Address Address::local_end_of(int socket) {
  Address address;
  socklen_t size = sizeof(address.storage_);
  getsockname(socket, reinterpret_cast<sockaddr*>(&address.storage_), &size);
  return address;
}

Address::Octets Address::octets() const {
  Octets out{};
  if (is_v6()) {
    std::memcpy(out.data(), &storage_.sin6_addr, out.size());
  } else {
    out[10] = out[11] = 0xff;
    std::memcpy(&out[mapped_prefix],
                reinterpret_cast<const char*>(&storage_) + offsetof(sockaddr_in, sin_addr), 4);
  }
  return out;
}

bool Address::is_loopback() const {
  return is_v6() ? IN6_IS_ADDR_LOOPBACK(&storage_.sin6_addr) : octets()[mapped_prefix] == 127;
}

bool Address::is_unspecified() const {
  const Octets bytes = octets();
  return std::all_of(bytes.begin() + (is_v6() ? 0 : mapped_prefix), bytes.end(),
                     [](uint8_t byte) { return byte == 0; });
}

std::string Address::host() const {
  const Octets bytes = octets();
  if (!is_v6()) return concat(+bytes[12], '.', +bytes[13], '.', +bytes[14], '.', +bytes[15]);
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
  return text.data();
}

std::string Address::subscriber() const {
  if (!is_v6()) return host();
  if (IN6_IS_ADDR_V4MAPPED(&storage_.sin6_addr)) return host().substr(std::string_view("::ffff:").size());
  Address network = *this;
  std::fill_n(&network.storage_.sin6_addr.s6_addr[8], 8, 0);
  return network.host() + "/64";
}

std::string Address::text() const {
  return is_v6() ? concat('[', host(), "]:", port()) : concat(host(), ':', port());
}

std::vector<Address> resolve_name(const std::string& host, uint16_t port) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  std::vector<Address> addresses;
  if (getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found) != 0) return addresses;
  for (const addrinfo* item = found; item != nullptr; item = item->ai_next) {
    addresses.emplace_back(item->ai_addr, item->ai_addrlen);
  }
  freeaddrinfo(found);
  return addresses;
}

std::optional<Network> Network::parse(std::string_view text) {
  const bool has_length = text.find('/') != std::string_view::npos;
  const auto address = Address::parse(http::take_until(text, '/'), 0);
  if (!address) return std::nullopt;
  const uint64_t width = address->is_v6() ? 128 : 32;
  const auto bits = has_length ? http::parse_decimal(text) : width;
  if (!bits || *bits > width) return std::nullopt;
  Network network;
  network.prefix_ = address->octets();
  network.bits_ = *bits + 128 - width;
  return network;
}

bool Network::contains(const Address& address) const {
  const Address::Octets bytes = address.octets();
  const size_t whole = bits_ / 8;
  return std::memcmp(bytes.data(), prefix_.data(), whole) == 0 &&
         (bits_ % 8 == 0 || (bytes[whole] ^ prefix_[whole]) >> (8 - bits_ % 8) == 0);
}

}  // namespace herdless::net
