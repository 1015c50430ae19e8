#include "policy/routing/routes.hpp"

#include <algorithm>
#include <atomic>

namespace herdless::policy {
namespace {

// A route with more pairs of a host and a path than this is indexed by its hosts alone.
constexpr size_t most_indexed_pairs = 1024;

// `part` cuts the text to a length.
template <typename Index, typename Part, typename Visit>
void for_each_fitting(const Index& index, size_t longest, const Part& part, const Visit& visit) {
  for (const size_t length : index.lengths) {
    if (length > longest) return;
    if (const auto found = index.values.find(part(length)); found != index.values.end()) visit(found->second);
  }
}

}  // namespace

void Routes::add(Route route) {
  static std::atomic<uint64_t> added = 0;
  route.serial = ++added;
  route.index = all_.size();

  const Match& match = route.match;
  const Names any_path{"*"};
  const Names& paths = match.hosts.size() * match.paths.size() > most_indexed_pairs ? any_path : match.paths;
  for (const std::string& authority : match.hosts) {
    const std::string_view host = http::host_of(authority);
    for (const std::string& path : paths) {
      std::vector<size_t>& candidates =
          index_.at(host.substr(host.rfind('*') + 1)).at(http::before(path, '*'));
      if (candidates.empty() || candidates.back() != route.index) candidates.push_back(route.index);
    }
  }
  all_.push_back(std::move(route));
}

const Route& Routes::find(std::string_view scheme, std::string_view authority, std::string_view path) const {
  if (all_.size() == 1) return all_.back();
  // Both are reused, so that a hit allocates nothing.
  thread_local std::string decoded;
  thread_local std::string lower;
  // The origin decodes the path, so `/%61dmin` must match the route of `/admin`.
  if (path.find('%') != std::string_view::npos || path.find('*') != std::string_view::npos) {
    decoded = http::percent_decode(path, std::move(decoded));
    std::ranges::replace(decoded, '*', literal_star);
    path = decoded;
  }
  lower = http::host_of(authority);
  if (lower.ends_with('.')) lower.pop_back();
  for (char& c : lower) c = http::to_lower(c);
  const std::string_view host = lower;

  size_t first = all_.size() - 1;
  const auto try_each = [&](const std::vector<size_t>& candidates) {
    for (const size_t index : candidates) {
      if (index >= first) return;
      if (all_[index].match.fits(scheme, host, http::port_of(authority), path)) first = index;
    }
  };
  const auto end_of_host = [&](size_t length) { return host.substr(host.size() - length); };
  const auto start_of_path = [&](size_t length) { return path.substr(0, length); };
  for_each_fitting(index_, host.size(), end_of_host, [&](const auto& by_path) {
    for_each_fitting(by_path, path.size(), start_of_path, try_each);
  });
  return all_[first];
}

bool Routes::has_rules_of(const Routes& other) const {
  return std::equal(begin(), end(), other.begin(), other.end(), [](const Route& a, const Route& b) {
    return a.match == b.match && a.rules == b.rules && a.max_ttl == b.max_ttl;
  });
}

}  // namespace herdless::policy
