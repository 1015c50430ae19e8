#pragma once

#include "policy/routing/patterns.hpp"

namespace herdless::policy {

enum class Scheme { any, http, https };

// What a star that is no wildcard becomes, in a pattern and in the path that it is matched with.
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
  Names preset_paths = {};  // of the preset's route that it is laid over; one of these must match too
};

// A pattern without a port matches every port.
bool host_matches(std::string_view pattern, std::string_view host, std::string_view port);
// False only if no path can match both lists.
bool may_overlap(const Names& paths, const Names& others);
// As a file would have them.
Names spelled_paths(Names paths);

}  // namespace herdless::policy
