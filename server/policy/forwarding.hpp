#pragma once

#include <string>
#include <string_view>

#include "http/fields.hpp"

namespace herdless::policy {

struct Sender {
  std::string_view address;
  bool secure = false;   // it spoke TLS to us
  bool trusted = false;  // it is one of trusted_proxies
};

struct Forwarding {
  std::string_view scheme;  // "http" or "https"
  std::string dropped;      // the name of a header that was not believed
};

// Makes the forwarding headers say only what we know or believe. The route, the key and the origin all
// see the result.
Forwarding apply_forwarding(http::Fields& request, const Sender& sender);

bool is_forwarding_header(std::string_view name);

// Appends the believed headers that can change the links in a page, so that such pages are kept apart.
void append_forwarded_location(std::string& out, const http::Fields& request);

}  // namespace herdless::policy
