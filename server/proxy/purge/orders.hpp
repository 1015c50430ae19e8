#pragma once

#include <set>
#include <span>
#include <vector>

#include "cache/purge/order.hpp"
#include "policy/routing/routes.hpp"

namespace herdless::proxy {

// Turns what an app names into purges. Apps do not say which scheme a page has, and they name a site with or
// without the port on which they reach us, so each of these spellings is covered.
class Orders {
 public:
  Orders(const policy::Routes& routes, std::span<const uint16_t> own_ports, bool soft)
      : routes_(routes), own_ports_(own_ports), soft_(soft) {}

  void soften() { soft_ = true; }
  void add(cache::Purge::Scope scope, std::string text) { list_.push_back({scope, std::move(text), soft_}); }
  void add_url(std::string_view authority, std::string_view target);
  void add_prefix(std::string_view authority, std::string_view start);

  // Returns the target as it is, and as each route would spell it in a key.
  std::set<std::string> targets_in_keys(std::string_view target) const;
  std::vector<cache::Purge> take() { return std::move(list_); }

 private:
  // Each URL has an empty target.
  std::vector<http::Url> sites_named(std::string_view authority) const;

  const policy::Routes& routes_;
  std::span<const uint16_t> own_ports_;
  bool soft_;
  std::vector<cache::Purge> list_;
};

}  // namespace herdless::proxy
