#include "policy/patterns.hpp"

#include <algorithm>

#include "http/text.hpp"

namespace herdless::policy {
namespace {

constexpr size_t start_size = 3;

uint32_t start_of(std::string_view name) {
  if (name.size() < start_size) return 0;
  uint32_t start = 0;
  for (const char c : name.substr(0, start_size)) start = start << 8U | static_cast<unsigned char>(c);
  return start;
}

}  // namespace

bool matches_any(const Names& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const std::string& pattern) {
    const bool may_match = name.empty() || pattern[0] == name[0] || pattern[0] == '*';
    return may_match && http::glob_matches(pattern, name);
  });
}

Patterns::Patterns(Names names) : names_(std::move(names)) {
  for (uint32_t i = 0; i < names_.size(); ++i)
    by_start_.emplace_back(start_of(http::before(names_[i], '*')), i);
  std::sort(by_start_.begin(), by_start_.end());
}

bool Patterns::match(std::string_view name) const {
  for (const uint32_t start : {start_of(name), 0U}) {
    for (auto item = std::lower_bound(by_start_.begin(), by_start_.end(), std::pair(start, 0U));
         item != by_start_.end() && item->first == start; ++item) {
      if (http::glob_matches(names_[item->second], name)) return true;
    }
  }
  return false;
}

}  // namespace herdless::policy
