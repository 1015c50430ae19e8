#pragma once

#include "http/message/fields.hpp"

// What a header's name says about it.
namespace herdless::policy {

// Whether browsers, HTTP libraries, CDNs, load balancers or tracing systems send this request header by
// themselves. An app does not tell people apart by it.
bool is_harmless_header(std::string_view name);

// Adds the request's headers that are not harmless.
void add_other_headers(const http::Fields& request, std::vector<http::Field>& others);

// Whether a header or a parameter with this name may hold a key, a token or a session.
bool is_like_secret(std::string_view name);

}  // namespace herdless::policy
