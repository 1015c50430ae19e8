#pragma once

#include "config/config.hpp"

namespace herdless::config {

// The route, the key and the settings that apply to a GET of this URL, and the text of the preset. Headers
// are `Name: value`. Throws std::invalid_argument for a malformed URL or header.
std::string explain(const Config& config, const std::string& url, const std::vector<std::string>& headers);

}  // namespace herdless::config
