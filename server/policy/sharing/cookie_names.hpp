#pragma once

#include <cstdint>

#include "policy/routing/patterns.hpp"

// What a cookie's name says about it.
namespace herdless::policy {

// The cookies of common analytics, consent managers, load balancers and bot screens. Apps do not read them.
const Names& third_party_cookies();
bool is_third_party_cookie(std::string_view name);

// Whether the name is like that of a session or of a CSRF token.
bool is_like_session(std::string_view name);

// A long list of patterns for cookie names. A name is compared only with the patterns that start as it does.
// A built-in wildcard never matches a name like a session's: Rails names that cookie after the app, so
// `_ga_tech_session` is a login although `_ga_*` is Google's.
class CookiePatterns {
 public:
  CookiePatterns(Names names = {});

  operator const Names&() const { return names_; }
  bool match(std::string_view name) const;

 private:
  struct Item {
    uint32_t start;  // the first three characters, or 0 where a star comes earlier
    uint32_t index;
    bool excludes_sessions;
  };

  Names names_;
  std::vector<Item> by_start_;
};

}  // namespace herdless::policy
