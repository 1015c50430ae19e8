#pragma once

#include "net/exchange.hpp"
#include "proxy/worker.hpp"

// The requests that herdless makes itself. Each asks as the visitors for whom it fetches: from their network,
// and with the unknown headers that they bring, such as a CDN's secret.
namespace herdless::proxy {

net::Peer own_peer(const http::Url& url);

// As the site's widest audience would ask. That is the internet, unless only insiders use the site. A copy
// that goes to every network is always made this way.
http::RequestHead own_request(Worker& worker, const http::Url& url);

// The request that this copy is the answer to. Nothing if only the copy's own visitor can make it.
std::optional<http::RequestHead> request_for_copy(Worker& worker, const http::Url& url,
                                                  const cache::Answer& copy, bool on_demand);

// As the site's usual visitor would ask, if there is one and none of these copies would serve them.
std::optional<http::RequestHead> request_for_usual_visitor(Worker& worker, const http::Url& url,
                                                           const std::vector<cache::EntryPtr>& copies);

}  // namespace herdless::proxy
