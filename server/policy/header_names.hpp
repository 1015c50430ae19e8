#pragma once

#include <string_view>

// What a header's name says about it.
namespace herdless::policy {

// Whether browsers, HTTP libraries, CDNs, load balancers or tracing systems send this request header by
// themselves. An app does not tell people apart by it.
bool is_harmless_header(std::string_view name);

// Whether a header or a parameter with this name may hold a key, a token or a session.
bool is_like_secret(std::string_view name);

}  // namespace herdless::policy
