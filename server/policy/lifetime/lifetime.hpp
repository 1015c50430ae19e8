#pragma once

#include <optional>

#include "http/caching/cache_control.hpp"
#include "http/message/head.hpp"
#include "policy/routing/route.hpp"

namespace herdless::policy {

// How long an answer may be used, counted from its last byte.
struct Lifetime {
  Duration fresh{};  // it can be negative
  Duration age{};    // the origin's Age
  Duration stale_while_revalidate{};
  Duration stale_if_error{};
};

// Whether a route's `ttl` applies to this status.
bool ttl_covers(int status);
std::optional<Duration> route_ttl(const Route& route, int status);

// Whether the origin says `no-cache`, or gives a zero or malformed lifetime. That outweighs `public` and
// `s-maxage`: apps write `s-maxage=0` to mean "not for shared caches".
bool forbids_reuse(const http::Fields& answer, const http::CacheControl& control, http::Date today);

// Whether the origin itself lets a shared cache use this answer for some time. If not, it may never have
// thought about caches.
bool declares_lifetime(const http::Fields& answer, const http::CacheControl& control, http::Date today);

// Returns nothing if neither the origin nor the route gives a lifetime.
std::optional<Lifetime> lifetime_of(const Route& route, const http::ResponseHead& answer,
                                    const http::CacheControl& control, bool forced, http::Date today);

}  // namespace herdless::policy
