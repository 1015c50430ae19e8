#pragma once

#include <compare>
#include <string>
#include <vector>

#include "http/message/head.hpp"

namespace herdless::advice {

// Something of a request that might change the page.
struct Feature {
  enum class Kind : uint8_t {
    cookie,
    parameter,
    header,   // one that browsers and proxies do not send by themselves
    visitor,  // a header that every browser sends, or the address
  };
  static constexpr std::string_view address = "address";

  Kind kind = Kind::cookie;
  std::string name;  // a header's in lower case

  std::string text() const;
  auto operator<=>(const Feature&) const = default;
};

struct Trait {
  Feature feature;
  uint32_t value = 0;      // its digest
  bool is_short = false;   // too short to be a secret
  bool is_echoed = false;  // in the answer's body
};
// In order of feature.
using Traits = std::vector<Trait>;

Traits traits_of(const http::RequestHead& head, std::string_view client = {}, std::string_view body = {});

// A request that the cache treats as it did the real one, with digests for values.
http::RequestHead request_with(const Traits& traits, std::string_view authority, std::string_view path);

}  // namespace herdless::advice
