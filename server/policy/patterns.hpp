#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace herdless::policy {

using Names = std::vector<std::string>;

// Whether a parameter or cookie name matches one of the patterns.
bool matches_any(const Names& patterns, std::string_view name);

// For a long list: a name is compared only with the patterns that start as it does.
class Patterns {
 public:
  Patterns(Names names = {});

  const Names& names() const { return names_; }
  bool match(std::string_view name) const;

 private:
  Names names_;
  std::vector<std::pair<uint32_t, uint32_t>> by_start_;  // with the index; 0 where a star comes early
};

}  // namespace herdless::policy
