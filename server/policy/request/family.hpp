#pragma once

#include <string>

#include "policy/request/request.hpp"

namespace herdless::policy {

// Returns the name of the request's family within its route: the path with its id-like segments blanked, and
// the names of the parameters. `/orders/17?token=a&page=2` is of the family `/orders/*?page&token`.
std::string family_of(const Request& request);

enum class Sharing { unknown, shared, unshared };

// Whether a request for a page that is not stored goes to the origin as it came. A clean fetch could serve
// others too, but if its answer turned out to be this client's alone, it would have been made from the wrong
// request, and some requests cannot be repeated.
bool goes_untouched(const Request& request, Sharing of_its_family);

}  // namespace herdless::policy
