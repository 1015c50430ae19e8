#include "policy/routing/match.hpp"

#include <algorithm>

#include "http/text/text.hpp"
#include "http/url/url.hpp"

namespace herdless::policy {

bool host_matches(std::string_view pattern, std::string_view host, std::string_view port) {
  const std::string_view wanted_port = http::port_of(pattern);
  return http::glob_matches(http::host_of(pattern), host) &&
         (wanted_port.empty() || http::glob_matches(wanted_port, port));
}

bool Match::fits(std::string_view its_scheme, std::string_view host, std::string_view port,
                 std::string_view path) const {
  return (scheme == Scheme::any || (scheme == Scheme::https) == (its_scheme == "https")) &&
         matches_any(paths, path) && (preset_paths.empty() || matches_any(preset_paths, path)) &&
         std::ranges::any_of(hosts, [&](std::string_view each) { return host_matches(each, host, port); });
}

bool may_overlap(const Names& paths, const Names& others) {
  for (const std::string_view path : paths) {
    for (const std::string_view other : others) {
      const std::string_view start = http::before(path, '*');
      const std::string_view other_start = http::before(other, '*');
      if (start == path          ? http::glob_matches(other, path)
          : other_start == other ? http::glob_matches(path, other)
                                 : start.starts_with(other_start) || other_start.starts_with(start))
        return true;
    }
  }
  return false;
}

Names spelled_paths(Names paths) {
  for (std::string& path : paths) {
    for (size_t at = path.find(literal_star); at != std::string::npos; at = path.find(literal_star))
      path.replace(at, 1, "%2A");
  }
  return paths;
}

}  // namespace herdless::policy
