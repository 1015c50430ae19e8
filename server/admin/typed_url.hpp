#pragma once

#include "http/url/url.hpp"

namespace herdless::admin {

// Reads a full URL as a person types it, and gives it as a browser would send it: with an international host
// name in Punycode, and with spaces and other bytes outside ASCII escaped.
std::optional<http::Url> parse_typed_url(std::string_view text);

}  // namespace herdless::admin
