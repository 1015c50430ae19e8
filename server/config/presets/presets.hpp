#pragma once

#include <map>
#include <string_view>

namespace herdless::config {

// The files of config/presets, by name.
const std::map<std::string_view, std::string_view>& presets();

}  // namespace herdless::config
