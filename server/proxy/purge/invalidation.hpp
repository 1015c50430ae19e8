#pragma once

#include "proxy/worker.hpp"

namespace herdless::proxy {

// Makes the purges that the origin's answer calls for: as the answer to a write (RFC 9111 section 4.4), with
// Cache-Group-Invalidation (RFC 9875), or with X-Cache-Invalidate. They cover only the request's own host.
void purge_as_told(Worker& worker, const Site& site, const policy::Request& request,
                   const http::ResponseHead& answer);

}  // namespace herdless::proxy
