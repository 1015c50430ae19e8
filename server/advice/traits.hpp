#pragma once

#include <compare>
#include <string>
#include <vector>

#include "http/message/head.hpp"

namespace herdless::advice {

// A part of a request that might change the page.
struct Feature {
  enum class Kind : uint8_t {
    cookie,
    parameter,
    header,   // a header that browsers and proxies do not send by themselves
    visitor,  // a header that every browser sends, or the address
  };
  static constexpr std::string_view address = "address";

  Kind kind = Kind::cookie;
  std::string name;  // in lower case for a header

  std::string text() const;
  auto operator<=>(const Feature&) const = default;
};

struct Trait {
  Feature feature;
  uint32_t value = 0;      // a digest of the value
  bool is_short = false;   // too short to be a secret
  bool is_echoed = false;  // the value appears in the answer's body
  uint32_t echo_pair = 0;  // a digest of the two words with which that echo ends
};
// A request's traits are sorted by feature.
using Traits = std::vector<Trait>;

inline bool has_kind(const Traits& traits, Feature::Kind kind) {
  return std::ranges::any_of(traits, [&](const Trait& each) { return each.feature.kind == kind; });
}

// Whether the request has no cookie, and no header that browsers do not send by themselves.
inline bool is_bare(const Traits& traits) {
  return !has_kind(traits, Feature::Kind::cookie) && !has_kind(traits, Feature::Kind::header);
}

Traits traits_of(const http::RequestHead& head, std::string_view client = {}, std::string_view body = {});

// Builds a request that the cache treats like the real one, with digests in place of the values.
http::RequestHead request_with(const Traits& traits, std::string_view authority, std::string_view path);

}  // namespace herdless::advice
