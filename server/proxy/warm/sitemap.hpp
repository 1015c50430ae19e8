#pragma once

#include "http/url/url.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

// The pages of a sitemap, or as many of them as fit in memory.
struct Sitemap {
  std::vector<std::string> pages;
  cache::Reservation memory;  // for `pages`, and for the warmer's record of each
  size_t next = 0;            // if more pages follow, the `skip` with which to read them
  size_t foreign = 0;         // listed URLs that belong to other sites, and were left out
  std::string error;          // the first error; the other documents of an index are still read
};

// Reads a sitemap or a sitemap index from the configured origin, and skips its first `skip` pages. Nothing
// that it lists can make us connect anywhere else.
Task<Sitemap> read_sitemap(Worker& worker, http::Url url, size_t skip);

}  // namespace herdless::proxy
