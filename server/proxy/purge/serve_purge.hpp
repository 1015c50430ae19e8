#pragma once

#include "net/exchange.hpp"
#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// Answers an app's purge on the public port. The request has no fault.
Task<> serve_purge(WorkerContext& context, net::Exchange& client);

// For an app's refresh. The purge is soft, so that other visitors do not wait for the new render.
Task<> purge_for_refresh(Visit& visit);
// Follows that. The app's own request renews only the copy for its own network and headers.
Task<> renew_expired_copies(Worker& worker, http::Url url);

}  // namespace herdless::proxy
