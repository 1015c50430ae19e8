#pragma once

#include "http/date.hpp"
#include "http/head.hpp"
#include "policy/route.hpp"

// What a route does to the heads that pass it.
namespace herdless::policy {

// What the origin will not see is taken out before the cache looks, unless herdless needs it itself.
void remove_unwanted_fields(http::Fields& request, const Route& route);
inline bool edits_for_origin(const Route& route) {
  return !route.request_rules.empty() || route.esi != Esi::off;
}
// The last step before the origin. What is set here is the same for everyone, so it is in no key, and is
// nobody's credential.
void edit_for_origin(http::Fields& request, const Route& route);

// Both heads are as http::ResponseHead::wire() gives them. With `shared_at`, it is that of a shared page, and
// `browser_ttl` applies.
void edit_for_client(std::string& out, std::string_view head, const Route& route,
                     std::optional<http::Date> shared_at);

}  // namespace herdless::policy
