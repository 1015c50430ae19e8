#include "policy/addresses.hpp"

#include <arpa/inet.h>

#include "http/text.hpp"

namespace herdless::policy {
namespace {

std::string_view placeholder_for_ipv4(uint8_t first, uint8_t second) {
  if (first == 127 || first == 0) return loopback_placeholder;
  if (first == 10) return "10.0.0.1";
  if (first == 172 && second / 16 == 1) return "172.16.0.1";
  if (first == 192 && second == 168) return "192.168.0.1";
  if (first == 100 && second / 64 == 1) return "100.64.0.1";  // as Tailscale and some clouds use
  return first == 169 && second == 254 ? "169.254.0.1" : internet_placeholder;
}

}  // namespace

std::string ClientAddresses::text() const {
  return concat(claimed, claimed.empty() ? "" : ", ", client);
}

std::string_view placeholder_for(std::string_view address) {
  if (address.empty()) return internet_placeholder;
  // Every hit asks this, and the first two numbers of an IPv4 address decide.
  const char* const end = address.data() + address.size();
  uint8_t first = 0;
  uint8_t second = 0;
  if (const auto [dot, error] = std::from_chars(address.data(), end, first);
      error == std::errc() && dot != end && *dot == '.') {
    std::from_chars(dot + 1, end, second);
    return placeholder_for_ipv4(first, second);
  }
  std::array<char, INET6_ADDRSTRLEN> text{};
  http::before(address, '%').copy(text.data(), text.size() - 1);
  in6_addr parsed{};
  const uint8_t* const bytes = parsed.s6_addr;
  // Proxies write `unknown` or `unix:` for a client that has no address, and that is nobody from the
  // internet.
  if (inet_pton(AF_INET6, text.data(), &parsed) != 1) return "unknown";
  if (IN6_IS_ADDR_V4MAPPED(&parsed)) return placeholder_for_ipv4(bytes[12], bytes[13]);
  if (IN6_IS_ADDR_LOOPBACK(&parsed)) return loopback_placeholder;
  if (IN6_IS_ADDR_LINKLOCAL(&parsed)) return "fe80::1";
  return bytes[0] == 0xfc || bytes[0] == 0xfd ? "fd00::1" : internet_placeholder;
}

void append_network(std::string& out, const ClientAddresses& addresses) {
  const std::string_view client = placeholder_for(addresses.client);
  const std::string_view claimed = addresses.claimed.empty() ? client : placeholder_for(addresses.claimed);
  if (claimed != client) return append(out, claimed, ", ", client);
  if (client != internet_placeholder) out.append(client);
}

std::string_view bare_address(std::string_view hop) {
  if (hop.starts_with('"')) hop = http::before(hop.substr(1), '"');
  if (hop.starts_with('[')) return http::before(hop.substr(1), ']');
  const size_t colon = hop.find(':');
  return colon == hop.rfind(':') ? hop.substr(0, colon) : hop;
}

}  // namespace herdless::policy
