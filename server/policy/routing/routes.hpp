#pragma once

#include <boost/container/flat_set.hpp>

#include "http/text/text_map.hpp"
#include "http/url/url.hpp"
#include "policy/routing/route.hpp"

namespace herdless::policy {

// The routes in the order of matching. The last one holds the defaults and matches everything.
class Routes {
 public:
  // Appends the route and sets its index and its serial number.
  void add(Route route);

  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }
  size_t size() const { return all_.size(); }
  bool empty() const { return all_.empty(); }
  const Route& operator[](size_t index) const { return all_[index]; }
  const Route& back() const { return all_.back(); }

  // Returns the first route that matches. It tries only routes whose literal parts match, so their number
  // does not matter.
  const Route& find(std::string_view scheme, std::string_view authority, std::string_view path) const;
  const Route& find(const http::Url& url) const {
    return find(url.scheme, url.authority, http::path_of(url.target));
  }

  // Whether every page has the same key, privacy rules and cap on its lifetime under both.
  bool has_rules_of(const Routes& other) const;

 private:
  template <typename Value>
  struct ByLiteral {
    Value& at(std::string_view literal) {
      lengths.insert(literal.size());
      return values[std::string(literal)];
    }

    http::TextMap<Value> values;
    boost::container::flat_set<size_t> lengths;
  };

  std::vector<Route> all_;
  // Routes are indexed by the text after the host's last star, and then by the text before the path's first.
  ByLiteral<ByLiteral<std::vector<size_t>>> index_;
};

}  // namespace herdless::policy
