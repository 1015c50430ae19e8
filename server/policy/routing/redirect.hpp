#pragma once

#include "http/url/url.hpp"
#include "policy/routing/route.hpp"

namespace herdless::policy {

// Where the route sends this request. Empty if it does not, or the request is there already.
std::string redirect_location(const Route& route, std::string_view scheme, std::string_view authority,
                              std::string_view target);

}  // namespace herdless::policy
