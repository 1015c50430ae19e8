#pragma once

#include <string>
#include <vector>

namespace herdless::proxy {

constexpr size_t max_sitemap_size = size_t{50} << 20U;  // as in the sitemaps.org protocol

// What one document lists, as it is written there.
struct Listing {
  std::vector<std::string> locations;
  bool is_index = false;
  std::string error;
};

// Reads the forms of the sitemaps.org protocol: XML, RSS, Atom and plain text, each plain or gzipped.
Listing parse_sitemap(std::string text);

}  // namespace herdless::proxy
