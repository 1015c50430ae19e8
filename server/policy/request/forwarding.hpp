#pragma once

#include <string>
#include <string_view>

#include "http/message/fields.hpp"

namespace herdless::policy {

// The common headers that hold a client's address. They are removed unless a trusted proxy sent them.
constexpr auto address_headers = http::name_list({"Forwarded-For", "X-Real-IP", "X-Client-IP", "Client-IP",
                                                  "True-Client-IP", "CF-Connecting-IP", "Fastly-Client-IP",
                                                  "X-Cluster-Client-IP", "X-Original-Forwarded-For"});

struct Sender {
  std::string_view address;
  bool secure = false;   // it spoke TLS to us
  bool trusted = false;  // it is one of trusted_proxies
};

struct Forwarding {
  std::string_view scheme;  // "http" or "https"
  std::string dropped;      // the name of a header that was removed as untrusted
};

// Removes forwarding headers that we do not trust, and adds our own. The route, the key and the origin all
// see the result.
Forwarding apply_forwarding(http::Fields& request, const Sender& sender);

bool is_forwarding_header(std::string_view name);

// Visits the parameters of every element of Forwarded (RFC 7239).
template <typename Visit>
void for_each_forwarded_parameter(const http::Fields& request, const Visit& visit) {
  request.for_each_item("Forwarded", [&](std::string_view element) {
    while (!element.empty()) {
      std::string_view value = http::take_until(element, ';');
      const std::string_view name = http::trim(http::take_until(value, '='));
      visit(name, http::trim(value));
    }
  });
}

}  // namespace herdless::policy
