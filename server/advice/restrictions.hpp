#pragma once

#include "advice/traits.hpp"
#include "config/config.hpp"

namespace herdless::advice {

// Stops one path from being shared across one cause. Requests with a cookie bypass the cache, a header joins
// the key, and a page that shows the visitor's address is not cached.
struct Restriction {
  bool operator==(const Restriction& other) const { return is_for(other.url) && cause == other.cause; }
  bool is_for(const http::Url& page) const {
    return url.target == page.target && url.authority == page.authority && url.scheme == page.scheme;
  }

  http::Url url;           // without a query, since a route cannot match on one
  std::string shown_path;  // with a star for what may be a secret
  Feature cause;
};
using Restrictions = std::vector<Restriction>;

// Each restricted page is one more route, so their number is bounded.
constexpr size_t most_restrictions = 256;
constexpr size_t most_restrictions_of_a_page = 4;

// Whether the configuration would share the page across the cause without this restriction.
bool is_needed(const Restriction& restriction, const config::Config& config);

// Gives each restricted page a route of its own, which is otherwise like the one that it had. Only these
// routes have new rules, so all other pages keep their copies.
config::Config with_restrictions(config::Config config, const Restrictions& restrictions);

// Tells the operator what has changed, and what to put in the file to keep it so.
std::string describe(const Restriction& restriction, const config::Config& restricted);

}  // namespace herdless::advice
