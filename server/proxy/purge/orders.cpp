#include "proxy/purge/orders.hpp"

#include <algorithm>

#include "policy/request/key.hpp"

namespace herdless::proxy {

void Orders::add_url(std::string_view authority, std::string_view target) {
  for (http::Url& url : sites_named(authority)) {
    url.target = target;
    for (std::string& key : policy::keys_of(url, routes_)) add(cache::Purge::Scope::url, std::move(key));
  }
}

void Orders::add_prefix(std::string_view authority, std::string_view start) {
  for (const http::Url& site : sites_named(authority))
    add(cache::Purge::Scope::prefix, site.text().append(start));
}

std::set<std::string> Orders::targets_in_keys(std::string_view target) const {
  std::set<std::string> targets{std::string(target)};
  if (http::query_of(target).empty()) return targets;
  const std::string path = http::percent_decode(http::path_of(target));
  for (const policy::Route& route : routes_) {
    if (!policy::matches_any(route.match.paths, path)) continue;
    std::string clean;
    policy::append_clean_target(clean, target, route);
    targets.insert(std::move(clean));
    // A later route is reached only if this one is for some hosts or for one scheme.
    if (route.match == policy::Match{.paths = route.match.paths}) break;
  }
  return targets;
}

std::vector<http::Url> Orders::sites_named(std::string_view authority) const {
  std::vector<std::string> spellings{std::string(authority)};
  const uint64_t port = http::parse_decimal(http::port_of(authority)).value_or(80);
  if (port == 80 || port == 443 || std::ranges::find(own_ports_, port) != own_ports_.end()) {
    spellings.emplace_back(http::host_of(authority));
    for (const uint16_t own : own_ports_) {
      if (own != 0 && own != 80 && own != 443)
        spellings.push_back(concat(http::host_of(authority), ':', own));
    }
  }
  std::vector<http::Url> sites;
  std::set<std::string> seen;
  for (const std::string& spelling : spellings) {
    for (const char* scheme : {"http", "https"}) {
      std::string site;
      policy::append_site(site, scheme, spelling);
      if (seen.insert(site).second) sites.push_back({scheme, std::string(policy::authority_in(site)), ""});
    }
  }
  return sites;
}

}  // namespace herdless::proxy
