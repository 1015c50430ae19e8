#include "net/proxy_protocol.hpp"

#include "http/text/text.hpp"

namespace herdless::net {
namespace {

constexpr std::string_view text_signature = "PROXY ";
constexpr std::string_view binary_signature{"\r\n\r\n\0\r\nQUIT\n", 12};

// A balancer that listens on both families gives IPv4 clients in the mapped form.
Address unmapped(const Address::Ip& ip, size_t port) {
  const bool is_mapped = ip.is_v6() && ip.to_v6().is_v4_mapped();
  return {is_mapped ? make_address_v4(boost::asio::ip::v4_mapped, ip.to_v6()) : ip,
          static_cast<uint16_t>(port)};
}

ProxyHeader parse_text_header(std::string_view input) {
  constexpr size_t longest = 107;
  const size_t end = input.substr(0, longest).find("\r\n");
  if (end == std::string_view::npos) return {input.size() < longest ? Fault::again : Fault::malformed};
  std::string_view words = input.substr(text_signature.size(), end - text_signature.size());
  const std::string_view family = http::take_until(words, ' ');
  if (family == "UNKNOWN") return {Fault::none, end + 2};
  const auto source = Address::parse(http::take_until(words, ' '), 0);
  const auto destination = Address::parse(http::take_until(words, ' '), 0);
  const auto port = http::parse_decimal(http::take_until(words, ' '));
  if ((family != "TCP4" && family != "TCP6") || !source || !destination || !port || *port > UINT16_MAX ||
      !http::parse_decimal(words))
    return {Fault::malformed};
  return {Fault::none, end + 2, unmapped(source->ip(), *port)};
}

size_t number_at(std::string_view bytes, size_t at) {
  return size_t{static_cast<uint8_t>(bytes[at])} << 8U | static_cast<uint8_t>(bytes[at + 1]);
}

template <typename Ip>
Address take_source(std::string_view& block) {
  typename Ip::bytes_type bytes{};
  std::copy_n(block.begin(), bytes.size(), bytes.begin());
  const size_t port = number_at(block, 2 * bytes.size());
  block.remove_prefix(2 * bytes.size() + 4);
  return unmapped(Ip(bytes), port);
}

bool says_tls(std::string_view extensions) {
  constexpr char ssl_type = 0x20;
  while (extensions.size() > 3) {
    if (extensions[0] == ssl_type) return (static_cast<uint8_t>(extensions[3]) & 1U) != 0;
    extensions.remove_prefix(std::min(3 + number_at(extensions, 1), extensions.size()));
  }
  return false;
}

ProxyHeader parse_binary_header(std::string_view input) {
  constexpr size_t fixed_size = 16;
  constexpr char local_command = 0x20, proxy_command = 0x21, tcp4 = 0x11, tcp6 = 0x21;
  if (input.size() < fixed_size) return {Fault::again};
  const char command = input[12], family = input[13];
  if (command != local_command && command != proxy_command) return {Fault::malformed};
  ProxyHeader header{Fault::none, fixed_size + number_at(input, 14)};
  if (input.size() < header.size) return {Fault::again};
  if (command == local_command || (family != tcp4 && family != tcp6)) return header;
  std::string_view block = input.substr(fixed_size, header.size - fixed_size);
  if (block.size() < (family == tcp4 ? 12U : 36U)) return {Fault::malformed};
  header.client = family == tcp4 ? take_source<boost::asio::ip::address_v4>(block)
                                 : take_source<boost::asio::ip::address_v6>(block);
  header.ended_tls = says_tls(block);
  return header;
}

}  // namespace

ProxyHeader parse_proxy_header(std::string_view input) {
  if (input.starts_with(text_signature)) return parse_text_header(input);
  if (input.starts_with(binary_signature)) return parse_binary_header(input);
  return {text_signature.starts_with(input) || binary_signature.starts_with(input) ? Fault::again
                                                                                   : Fault::malformed};
}

}  // namespace herdless::net
