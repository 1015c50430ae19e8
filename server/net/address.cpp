#include "net/address.hpp"

#include <sys/un.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "http/text/text.hpp"

namespace herdless::net {
namespace {

namespace ip = boost::asio::ip;

ip::address_v6 as_v6(const Address& address) {
  return address.ip().is_v6() ? address.ip().to_v6()
                              : ip::make_address_v6(ip::v4_mapped, address.ip().to_v4());
}

// to_string() goes through sprintf, which would be a tenth of a new connection's instructions.
std::string dotted(const ip::address_v4& address) {
  const auto bytes = address.to_bytes();
  return concat(+bytes[0], '.', +bytes[1], '.', +bytes[2], '.', +bytes[3]);
}

}  // namespace

std::optional<Address> Address::parse(std::string_view host, uint16_t port) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  // A zone would be looked up among our own interfaces, and the text may be a client's.
  if (host.find('%') != std::string_view::npos) return std::nullopt;
  boost::system::error_code error;
  const Ip parsed = host.find(':') == std::string_view::npos ? Ip(ip::make_address_v4(host, error))
                                                             : Ip(ip::make_address_v6(host, error));
  return error ? std::nullopt : std::optional(Address(parsed, port));
}

std::optional<Address> Address::of_unix_socket(std::string_view path) {
  if (path.size() >= sizeof(sockaddr_un::sun_path)) return std::nullopt;
  Address address;
  address.socket_path_ = path;
  return address;
}

std::string Address::host() const {
  return ip_.is_v6() ? ip_.to_string() : dotted(ip_.to_v4());
}

std::string Address::subscriber() const {
  const ip::address_v6 whole = as_v6(*this);
  return whole.is_v4_mapped() ? dotted(ip::make_address_v4(ip::v4_mapped, whole))
                              : ip::network_v6(whole, 64).canonical().to_string();
}

std::string Address::text() const {
  return ip_.is_v6() ? concat('[', host(), "]:", port_) : concat(host(), ':', port_);
}

std::vector<Address> resolve_name(const std::string& host, uint16_t port) {
  boost::asio::io_context context;
  boost::system::error_code no_such_name;
  std::vector<Address> addresses;
  for (const auto& found :
       ip::tcp::resolver(context).resolve(host, "0", ip::tcp::resolver::numeric_service, no_such_name))
    addresses.emplace_back(found.endpoint().address(), port);
  return addresses;
}

std::optional<Network> Network::parse(std::string_view text) {
  const bool has_length = text.find('/') != std::string_view::npos;
  const auto address = Address::parse(http::take_until(text, '/'), 0);
  if (!address) return std::nullopt;
  const uint64_t width = address->ip().is_v6() ? 128 : 32;
  const auto bits = has_length ? http::parse_decimal(text) : width;
  if (!bits || *bits > width) return std::nullopt;
  Network network;
  network.network_ = ip::network_v6(as_v6(*address), static_cast<uint16_t>(*bits + 128 - width)).canonical();
  return network;
}

bool Network::contains(const Address& address) const {
  return ip::network_v6(as_v6(address), network_.prefix_length()).canonical() == network_;
}

}  // namespace herdless::net
