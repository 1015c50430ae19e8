#pragma once

#include "policy/routing/route.hpp"

namespace herdless::policy {

// Returns the URL to which the route redirects this request. It is empty if the route has no redirect, or if
// the request is for that URL already.
std::string redirect_location(const Route& route, std::string_view scheme, std::string_view authority,
                              std::string_view target);

}  // namespace herdless::policy
