#pragma once

#include <optional>

#include "admin/endpoints.hpp"

namespace herdless::admin {

// The refusal, unless the request has the token and cannot have been made by another site's page in the
// operator's browser.
std::optional<Response> guard(const http::RequestHead& request, const config::AdminSettings& settings);

}  // namespace herdless::admin
