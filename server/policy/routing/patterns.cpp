#include "policy/routing/patterns.hpp"

#include <algorithm>

#include "http/text/text.hpp"

namespace herdless::policy {

bool matches_any(const Names& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    const bool may_match = name.empty() || pattern[0] == name[0] || pattern[0] == '*';
    return may_match && http::glob_matches(pattern, name);
  });
}

}  // namespace herdless::policy
