#pragma once

#include "net/exchange.hpp"
#include "proxy/worker.hpp"

// The requests that herdless makes itself. Each imitates the visitors for whom it fetches: it claims their
// network, and has the unknown headers that they send, such as a CDN's secret.
namespace herdless::proxy {

net::Peer own_peer(const http::Url& url);

// Returns a request from the site's widest audience. That is the internet, unless the site is internal. A
// copy that goes to every network is always fetched this way.
http::RequestHead own_request(Worker& worker, const http::Url& url);

// Returns the request that would fetch this copy again, or nothing if only the copy's own visitor can make
// it.
std::optional<http::RequestHead> request_for_copy(Worker& worker, const http::Url& url,
                                                  const cache::Answer& copy, bool on_demand);

// Returns the request of the site's usual visitor, if there is one and none of these copies would serve them.
std::optional<http::RequestHead> request_for_usual_visitor(Worker& worker, const http::Url& url,
                                                           const std::vector<cache::EntryPtr>& copies);

}  // namespace herdless::proxy
