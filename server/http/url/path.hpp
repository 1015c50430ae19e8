// The ways in which servers read a path.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace herdless::http {

// Whether servers are known to disagree about which resource this path names.
bool is_ambiguous_path(std::string_view path);

// Returns every path that some server, or chain of servers, could read this one as, or nothing if there are
// too many.
std::optional<std::vector<std::string>> readings_of(std::string_view path);

// Applies RFC 3986 section 5.2.4 to a path that starts with a slash.
std::string without_dot_segments(std::string_view path);

}  // namespace herdless::http
