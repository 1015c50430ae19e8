// Headers by which a gateway tells the origin what was really asked for. Most only repeat the request.
#pragma once

#include <string>

#include "http/message/head.hpp"

namespace herdless::policy {

// These headers replace the method or the URL.
constexpr auto override_headers =
    http::name_list({"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override", "X-Original-URL",
                     "X-Original-URI", "X-Rewrite-URL", "Script-Name", "X-Script-Name", "Path-Info"});

// These headers can change the links in a page, so they are accepted only from a trusted proxy.
constexpr auto location_headers = http::name_list(
    {"X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Prefix", "X-Forwarded-Path", "X-Forwarded-Uri",
     "X-Forwarded-Scheme", "X-Forwarded-Protocol", "X-Forwarded-Ssl", "X-Host", "X-Original-Host", "X-Scheme",
     "X-Url-Scheme", "Front-End-Https", "CF-Visitor", "CloudFront-Forwarded-Proto"});

// The method and URL of a request, from its request line and Host.
struct Asked {
  std::string_view method;
  std::string_view scheme;
  std::string_view authority;
  std::string_view target;
};

// Whether a header of either list says only what the request says anyway.
bool repeats_request(http::Field field, const Asked& asked);

// Appends a line for each location header that says something else, so that such pages are kept apart.
// Release 0.1.0 appended them all, as this does without `asked`.
void append_forwarded_location(std::string& out, const http::Fields& request, const Asked* asked);

// Returns a stored variant's values without the lines that append_forwarded_location() would leave out.
std::string without_repeated_location(std::string_view values, std::string_view key);

}  // namespace herdless::policy
