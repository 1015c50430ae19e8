#pragma once

#include "net/exchange.hpp"
#include "proxy/site.hpp"

// These functions decide who may purge. Each takes the request's fields as they were sent.
namespace herdless::proxy {

struct PurgeRight {
  std::string_view objection;  // empty if the sender may purge
  // Browsers from outside arrive from this sender's address too, so the sender may be anyone.
  bool may_be_a_stranger = false;
};
PurgeRight right_to_purge(const Site& site, const net::Peer& peer, const http::Fields& request);

// Call it for every request. A proxy on an allowed address that adds no forwarding header makes all its
// clients look allowed, and browsers are the sign of one.
void detect_proxy_without_headers(const Site& site, const net::Peer& peer, const http::Fields& request);

// Whether an app orders the page to be rendered again, as FOSHttpCache does. A browser's reload is no order.
bool is_refresh_order(const Site& site, const net::Peer& peer, const http::RequestHead& request);
inline bool asks_for_refresh(const Site& site, const net::Peer& peer, const http::RequestHead& request) {
  return is_refresh_order(site, peer, request) && !site.routes.back().is_observed;
}

}  // namespace herdless::proxy
