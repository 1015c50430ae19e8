#pragma once

#include "http/url/url.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

struct Sitemap {
  std::vector<http::Url> pages;
  size_t foreign = 0;  // listed URLs that are not of the sitemap's own site, and were left out
  std::string error;   // the first thing that went wrong; other parts of an index are still read
};

// Reads a sitemap or a sitemap index from the configured origin. Nothing that it lists
// can make us connect anywhere else.
Task<Sitemap> read_sitemap(Worker& worker, http::Url url);

}  // namespace herdless::proxy
