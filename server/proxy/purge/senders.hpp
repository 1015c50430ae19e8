#pragma once

#include "net/exchange.hpp"
#include "proxy/site.hpp"

// Who may purge. Each function takes the request's fields as they were sent.
namespace herdless::proxy {

struct PurgeRight {
  std::string_view objection;  // empty if the sender may purge
  // Browsers from outside arrive by the same way as this sender, so it may be anyone.
  bool may_be_a_stranger = false;
};
PurgeRight right_to_purge(const Site& site, const net::Peer& peer, const http::Fields& request);

// Call it for every request. A proxy on an allowed address that adds no forwarding header makes all its
// clients look allowed, and browsers are the sign of one.
void detect_proxy_without_headers(const Site& site, const net::Peer& peer, const http::Fields& request);

// Whether it is an app's order to render the page again: FOSHttpCache's refresh. A browser's reload is not.
bool asks_for_refresh(const Site& site, const net::Peer& peer, const http::RequestHead& request);

}  // namespace herdless::proxy
