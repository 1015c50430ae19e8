#pragma once

#include "config/config.hpp"
#include "policy/request/request.hpp"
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
  return config::parse_config("origin: http://127.0.0.1:1\ndefaults: {" + route + "}\n" + more, "test.yaml")
      .routes;
}

inline config::Config config_with(const std::string& text) {
  return config::parse_config("origin: http://127.0.0.1:1\n" + text, "f.yaml");
}

inline std::string mistake_in(const std::string& text) {
  try {
    config_with(text);
  } catch (const config::ConfigError& error) {
    return error.what();
  }
  return "accepted";
}

inline cache::Settings cache_of(size_t max_memory, size_t max_object) {
  cache::Settings settings = config::defaults().cache;
  settings.max_memory = max_memory;
  settings.max_object = max_object;
  return settings;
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
