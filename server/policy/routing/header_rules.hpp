#pragma once

#include "http/caching/date.hpp"
#include "http/message/head.hpp"
#include "policy/routing/route.hpp"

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

// What herdless knows of a copy that its own head does not say to browsers and outer caches.
struct ServedCopy {
  bool is_shared = false;   // other clients get it too
  bool is_expired = false;  // it is stale, or a purge has overtaken it
  bool is_private = false;  // it is for some clients only, and an outer cache could not tell which
};
inline bool edits_for_client(const Route& route, ServedCopy terms) {
  return !route.response_rules.empty() || route.browser_ttl || terms.is_expired || terms.is_private;
}
// Both heads are as http::ResponseHead::wire() gives them.
void edit_for_client(std::string& out, std::string_view head, int status, const Route& route,
                     ServedCopy terms, http::Date today);

}  // namespace herdless::policy
