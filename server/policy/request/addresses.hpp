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
  // Other ones, from the start of X-Forwarded-For or from a header such as Fly-Client-IP. Some apps believe
  // those.
  boost::container::static_vector<std::string_view, 6> unverified;
};

// Whether this header has the client's address, as X-Real-IP does.
bool holds_client_address(std::string_view name);

// herdless's own requests come from this address when they stand for a visitor from the internet. It was
// that of the 6to4 relays (RFC 7526), so it is nobody's. The ranges for documentation would not do, since
// some libraries count them as private.
constexpr std::string_view internet_placeholder = "192.88.99.1";
// Likewise, before any visitor has come. It is not yet known who they will be, so such a copy is for all.
constexpr std::string_view placeholder_for_anyone = "192.88.99.2";
constexpr std::string_view loopback_placeholder = "127.0.0.1";

// One address that stands for all those of the same network: loopback, each private range, or the internet.
std::string_view placeholder_for(std::string_view address);

// Appends the placeholders of the addresses, as X-Forwarded-For would list them. For an ordinary visitor from
// the internet, that is nothing.
void append_network(std::string& out, const ClientAddresses& addresses);

// An item of X-Forwarded-For or Forwarded, without its quotes, brackets and port.
std::string_view bare_address(std::string_view hop);

}  // namespace herdless::policy
