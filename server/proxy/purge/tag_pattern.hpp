#pragma once

#include <string>
#include <vector>

namespace herdless::proxy {

void add_tags_in_list(std::string_view list, std::vector<std::string>& tags);
// Adds the tags that an expression such as `(^|,)(a|b)(,|$)` lists. Returns false if it is more than a list
// of literals in such a wrapper. A dot stands for itself, since apps do not escape it.
bool add_tags_in_pattern(std::string_view pattern, std::vector<std::string>& tags);

}  // namespace herdless::proxy
