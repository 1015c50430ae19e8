#pragma once

#include "proxy/client/visit.hpp"

namespace herdless::proxy {

// Answers one request.
Task<> serve(WorkerContext& context, net::Exchange& client);
// By the same way, for one of a page's includes.
Task<> serve_fragment(const Visit& page, net::Exchange& subrequest, FragmentOrder& order);

}  // namespace herdless::proxy
