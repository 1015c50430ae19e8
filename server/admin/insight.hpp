#pragma once

#include "admin/endpoints.hpp"

namespace herdless::admin {

// The endpoints that say what is going on, and what to do about it.

Task<Response> give_advice(Backend& backend, const Json& arguments);
Task<Response> give_history(Backend& backend, const Json& arguments);
// Takes a URL as people type it, and gives those of the sites in use that it may mean.
Task<Response> find_page(Backend& backend, const Json& arguments);
Task<Response> follow_requests(Backend& backend, const Json& arguments);

}  // namespace herdless::admin
