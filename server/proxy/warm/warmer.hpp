#pragma once

#include "http/url/url.hpp"
#include "proxy/worker.hpp"

namespace herdless::proxy {

// One item of the `warm` list.
struct WarmItem {
  http::Url url;
  bool is_sitemap = false;
  std::optional<Duration> every;  // without it, each page is fetched just before it expires
};

// Keeps the item's pages fresh until the loop stops, or `wanted` expires.
Task<> keep_warm(Worker& worker, WarmItem item, std::weak_ptr<const void> wanted);

}  // namespace herdless::proxy
