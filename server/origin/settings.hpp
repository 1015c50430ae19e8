#pragma once

#include <string>
#include <vector>

#include "policy/time.hpp"

namespace herdless::origin {

struct Endpoint {
  std::string url;   // as it was written
  std::string host;  // or the path of a Unix socket, which starts with a slash
  uint16_t port = 80;

  bool is_https() const { return url.starts_with("https:"); }
  bool operator==(const Endpoint&) const = default;
};

// The `origin` section. docs/configuration.md describes each.
struct Settings {
  std::vector<Endpoint> replicas;
  size_t max_concurrency = 64;  // 0 is `auto`
  size_t max_queue = 10'000;
  Duration connect_timeout = 2s;
  Duration response_timeout = 60s;
  // Under the 5 s after which Node and Apache close, so that we close first.
  Duration idle_timeout = 4s;
  std::string ca_file = {};
  bool verify = true;

  bool operator==(const Settings&) const = default;
};

}  // namespace herdless::origin
