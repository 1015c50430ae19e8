#pragma once

#include <boost/container/static_vector.hpp>

#include "http/message/fields.hpp"

namespace herdless::policy {

// The addresses that an app may take for a request's sender, without ports or brackets. They point into the
// request.
struct ClientAddresses {
  ClientAddresses(std::string_view trusted_client, std::string_view first_hop, const http::Fields& request);
  std::string text() const;

  std::string_view client;  // as trusted_proxies reveals it
  // Other addresses, from the start of X-Forwarded-For or from a header such as Fly-Client-IP. Some apps
  // trust them.
  boost::container::static_vector<std::string_view, 6> unverified;
};

// Whether this header has the client's address, as X-Real-IP does.
bool holds_client_address(std::string_view name);

// herdless's own requests use this address when they fetch for visitors from the internet. It belonged to the
// 6to4 relays (RFC 7526), so nobody has it now. The ranges for documentation are unsuitable, since some
// libraries treat them as private.
constexpr std::string_view internet_placeholder = "192.88.99.1";
// They use this address before any visitor has come. The visitors' network is unknown then, so the copy may
// go to everyone.
constexpr std::string_view placeholder_for_anyone = "192.88.99.2";
constexpr std::string_view loopback_placeholder = "127.0.0.1";

// Returns the one address that represents this address's network: loopback, a private range, or the internet.
std::string_view placeholder_for(std::string_view address);

// Appends the placeholders of the addresses, as X-Forwarded-For would list them. For an ordinary visitor from
// the internet, it appends nothing.
void append_network(std::string& out, const ClientAddresses& addresses);

// An item of X-Forwarded-For or Forwarded, without its quotes, brackets and port.
std::string_view bare_address(std::string_view hop);

}  // namespace herdless::policy
