#pragma once

#include "http/caching/date.hpp"
#include "http/message/head.hpp"
#include "policy/routing/route.hpp"

// The changes that a route makes to request and response heads.
namespace herdless::policy {

// Removes the fields that the origin will not see, before the cache lookup. Fields that herdless needs stay.
void remove_unwanted_fields(http::Fields& request, const Route& route);
inline bool edits_for_origin(const Route& route) {
  return !route.request_rules.empty() || route.esi != Esi::off;
}
// This is the last change before the request goes to the origin. The fields that it sets are the same for
// everyone, so they are neither part of a key nor credentials.
void edit_for_origin(http::Fields& request, const Route& route);

// Facts about a copy that browsers and outer caches need, and that its stored head does not give.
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
