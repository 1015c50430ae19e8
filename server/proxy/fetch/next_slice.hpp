#pragma once

#include "cache/flight/fill.hpp"
#include "proxy/fetch/fetch.hpp"

namespace herdless::proxy {

// Runs a slice's flight on the rest of an open response, as soon as a client wants that slice. So a large
// file is read only as fast as its clients read it, and no further once they have left.
Task<> run_next_slice(Worker& worker, std::shared_ptr<const Site> site, std::unique_ptr<cache::Fill> fill,
                      std::unique_ptr<Fetch> fetch);

}  // namespace herdless::proxy
