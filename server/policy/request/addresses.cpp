#include "policy/request/addresses.hpp"

#include <arpa/inet.h>

#include <utility>

#include "policy/request/forwarding.hpp"

namespace herdless::policy {
namespace {

// These also hold a client's address, but are passed on whoever sent them.
constexpr auto vendor_address_headers = http::name_list(
    {"CF-Connecting-IPv6", "CloudFront-Viewer-Address", "Fastly-Temp-XFF", "Fly-Client-IP", "Incap-Client-IP",
     "X-AppEngine-User-IP", "X-Azure-ClientIP", "X-Azure-SocketIP", "X-Envoy-External-Address",
     "X-Nf-Client-Connection-IP", "X-Sucuri-ClientIP", "X-Vercel-Forwarded-For", "X-Vercel-Proxied-For"});
constexpr http::NameFilter any_address_header = address_headers.filter | vendor_address_headers.filter;

std::string_view placeholder_for_ipv4(uint8_t first, uint8_t second) {
  if (first == 127 || first == 0) return loopback_placeholder;
  if (first == 10) return "10.0.0.1";
  if (first == 172 && second / 16 == 1) return "172.16.0.1";
  if (first == 192 && second == 168) return "192.168.0.1";
  if (first == 100 && second / 64 == 1) return "100.64.0.1";  // as Tailscale and some clouds use
  return first == 169 && second == 254 ? "169.254.0.1" : internet_placeholder;
}

}  // namespace

ClientAddresses::ClientAddresses(std::string_view trusted_client, std::string_view first_hop,
                                 const http::Fields& request)
    : client(trusted_client) {
  const auto add = [&](std::string_view hop) {
    const std::string_view address = bare_address(hop);
    if (address == client || address.empty() || std::ranges::count(unverified, address) > 0) return;
    // No real request has this many addresses. One that does must not be treated as an ordinary visitor's.
    unverified.size() < unverified.capacity() ? unverified.push_back(address)
                                              : void(unverified.back() = "too many");
  };
  if (first_hop.data() != client.data()) add(first_hop);
  request.for_each_among(any_address_header, [&](http::Field field) {
    if (field.value == client || !holds_client_address(field.name)) return;
    // This header always ends in a port, even after an IPv6 address without brackets.
    if (http::iequals(field.name, "CloudFront-Viewer-Address"))
      field.value = field.value.substr(0, field.value.rfind(':'));
    add(http::trim(http::before(field.value, ',')));
  });
  bool is_first = true;
  for_each_forwarded_parameter(request, [&](std::string_view name, std::string_view value) {
    if (http::iequals(name, "for") && std::exchange(is_first, false)) add(value);
  });
}

std::string ClientAddresses::text() const {
  std::string all;
  for (const std::string_view address : unverified) append(all, address, ", ");
  return all.append(client);
}

bool holds_client_address(std::string_view name) {
  return http::is_one_of(name, address_headers) || http::is_one_of(name, vendor_address_headers);
}

std::string_view placeholder_for(std::string_view address) {
  if (address.empty()) return internet_placeholder;
  // This runs on every hit, so it reads only the first two numbers of an IPv4 address.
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
  // Proxies write `unknown` or `unix:` for a client that has no address, and such a client is not from the
  // internet.
  if (inet_pton(AF_INET6, text.data(), &parsed) != 1) return "unknown";
  if (IN6_IS_ADDR_V4MAPPED(&parsed)) return placeholder_for_ipv4(bytes[12], bytes[13]);
  if (IN6_IS_ADDR_LOOPBACK(&parsed)) return loopback_placeholder;
  if (IN6_IS_ADDR_LINKLOCAL(&parsed)) return "fe80::1";
  return bytes[0] == 0xfc || bytes[0] == 0xfd ? "fd00::1" : internet_placeholder;
}

void append_network(std::string& out, const ClientAddresses& addresses) {
  const std::string_view client = placeholder_for(addresses.client);
  const size_t start = out.size();
  for (const std::string_view address : addresses.unverified) {
    const std::string_view other = placeholder_for(address);
    if (other != client && out.find(other, start) == std::string::npos) append(out, other, ", ");
  }
  if (client != internet_placeholder || out.size() > start) out.append(client);
}

std::string_view bare_address(std::string_view hop) {
  if (hop.starts_with('"')) hop = http::before(hop.substr(1), '"');
  if (hop.starts_with('[')) return http::before(hop.substr(1), ']');
  const size_t colon = hop.find(':');
  return colon == hop.rfind(':') ? hop.substr(0, colon) : hop;
}

}  // namespace herdless::policy
