#include "policy/routing/match.hpp"

#include <boost/algorithm/string/replace.hpp>

#include "http/url/url.hpp"

namespace herdless::policy {

bool Match::fits(std::string_view its_scheme, std::string_view host, std::string_view port,
                 std::string_view path) const {
  const auto fits_host = [&](std::string_view pattern) {
    // A pattern without a port matches every port.
    return http::glob_matches(http::host_of(pattern), host) &&
           (http::port_of(pattern).empty() || http::glob_matches(http::port_of(pattern), port));
  };
  return (scheme == Scheme::any || (scheme == Scheme::https) == (its_scheme == "https")) &&
         matches_any(paths, path) && (preset_paths.empty() || matches_any(preset_paths, path)) &&
         std::ranges::any_of(hosts, fits_host);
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
  for (std::string& path : paths) boost::replace_all(path, std::string(1, literal_star), "%2A");
  return paths;
}

}  // namespace herdless::policy
