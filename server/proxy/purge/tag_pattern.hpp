#pragma once

#include <optional>
#include <string>
#include <vector>

namespace herdless::proxy {

// Returns the tags that an expression such as `(^|,)(a|b)(,|$)` lists, or nothing if it is more than a list
// of literals in such a wrapper. A dot stands for itself, since apps do not escape it.
std::optional<std::vector<std::string>> tags_in_pattern(std::string_view pattern);

}  // namespace herdless::proxy
