#pragma once

#include "config/config.hpp"

namespace herdless::config {

enum class Listing {
  changes,  // the settings that differ from the defaults, and what the preset asks of the app
  all,      // every setting with the built-in lists, and the whole preset
};

// Says what herdless would do with a GET of this URL, and then gives its route, its key and its settings.
// Headers are `Name: value`. Throws std::invalid_argument for a malformed URL or header.
std::string explain(const Config& config, const std::string& url, const std::vector<std::string>& headers,
                    Listing listing);

}  // namespace herdless::config
