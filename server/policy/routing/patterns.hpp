#pragma once

#include "http/text/text.hpp"

namespace herdless::policy {

using Names = std::vector<std::string>;

// Whether a parameter or cookie name matches one of the patterns.
inline bool matches_any(const Names& patterns, std::string_view name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    const bool may_match = name.empty() || pattern[0] == name[0] || pattern[0] == '*';
    return may_match && http::glob_matches(pattern, name);
  });
}

}  // namespace herdless::policy
