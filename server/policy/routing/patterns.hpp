#pragma once

#include <string>
#include <vector>

namespace herdless::policy {

using Names = std::vector<std::string>;

// Whether a parameter or cookie name matches one of the patterns.
bool matches_any(const Names& patterns, std::string_view name);

}  // namespace herdless::policy
