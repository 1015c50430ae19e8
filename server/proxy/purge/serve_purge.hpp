#pragma once

#include "net/exchange.hpp"
#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// Answers an app's purge on the public port. The request has no fault.
Task<> serve_purge(WorkerContext& context, net::Exchange& client);

// In observe mode an app's purge or refresh goes on to the origin. This applies it here too, since the pages
// that were stored earlier are served again when the mode changes back.
void purge_while_observing(Worker& worker, net::Exchange& client);

// Purges the page for an app's refresh. The purge is soft, so that other visitors do not wait for the new
// render.
Task<> purge_for_refresh(Visit& visit);
// Call this next. The app's own request renews only the copy for its own network and headers.
Task<> renew_expired_copies(Worker& worker, http::Url url);

}  // namespace herdless::proxy
