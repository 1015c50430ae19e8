#pragma once

#include "policy/routing/patterns.hpp"

namespace herdless::policy {

enum class Scheme { any, http, https };

// Replaces a `*` that is not a wildcard, both in a pattern and in the path that is matched against it.
constexpr char literal_star = '\x01';

// Which requests a route is for.
struct Match {
  bool operator==(const Match&) const = default;
  // The host is in lower case, and the path decoded.
  bool fits(std::string_view its_scheme, std::string_view host, std::string_view port,
            std::string_view path) const;

  Names paths{"*"};
  Names hosts{"*"};
  Scheme scheme = Scheme::any;
  Names preset_paths = {};  // from the preset route that it extends; one must match too
};

// False only if no path can match both lists.
bool may_overlap(const Names& paths, const Names& others);
// Returns the paths as a configuration file would spell them.
Names spelled_paths(Names paths);

}  // namespace herdless::policy
