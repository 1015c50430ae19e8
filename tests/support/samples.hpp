#pragma once

#include "app/config.hpp"
#include "policy/request.hpp"
#include "proxy/trusted_proxies.hpp"
#include "support/wire.hpp"

namespace herdless::test {

// Thursday, 1 January 2026.
constexpr http::Date new_year{std::chrono::seconds(1767225600)};

inline http::Fields fields_of(const Lines& lines) {
  std::string wire;
  for (const std::string& line : lines) wire += line + "\r\n";
  return http::Fields::from_wire(wire);
}

inline http::ResponseHead answer_of(int status, const Lines& lines) {
  return {status, "Status", 11, fields_of(lines)};
}

// `route` is the inside of a flow mapping of defaults.
inline policy::Routes routes_of(const std::string& route, const std::string& more = "") {
  return app::parse_config("origin: http://127.0.0.1:1\ndefaults: {" + route + "}\n" + more, "test.yaml")
      .routes;
}

// A classified GET, with the head that it refers to.
struct Sample {
  Sample(const policy::Routes& routes, const std::string& target, const Lines& lines = {})
      : head{"GET", target, 11, fields_of(lines)} {
    if (!head.fields.has("Host")) head.fields.add("Host", "site.test");
    request = policy::classify(head, {.clients = &no_proxies}, routes);
  }
  Sample(const Sample&) = delete;
  Sample& operator=(const Sample&) = delete;

  static inline const proxy::TrustedProxies no_proxies{};
  http::RequestHead head;
  policy::Request request;
};

}  // namespace herdless::test
