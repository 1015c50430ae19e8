// The ways in which servers read a path.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace herdless::http {

// Whether servers are known to disagree about which resource this path names.
bool is_ambiguous_path(std::string_view path);

// The paths that some server, or chain of servers, takes this one for. Nothing if they are too many.
std::optional<std::vector<std::string>> readings_of(std::string_view path);

// RFC 3986 section 5.2.4, for a path that starts with a slash.
std::string without_dot_segments(std::string_view path);

}  // namespace herdless::http
