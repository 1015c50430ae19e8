#pragma once

#include <string>
#include <vector>

#include "policy/lifetime/time.hpp"

namespace herdless::origin {

struct Endpoint {
  std::string url;   // as it was written
  std::string host;  // or the path of a Unix socket, which starts with a slash
  uint16_t port = 80;

  bool is_https() const { return url.starts_with("https:"); }
  bool operator==(const Endpoint&) const = default;
};

enum class Reuse { safe, always };

// The `origin` section. config/settings/table.cpp has the meaning and the default of each.
struct Settings {
  std::vector<Endpoint> replicas;
  size_t max_concurrency{};  // 0 is `auto`
  size_t max_queue{};
  Duration connect_timeout{};
  Duration response_timeout{};

  Duration idle_timeout{};
  std::string ca_file = {};
  bool verify{};
  std::string tls_name = {};
  Reuse reuse{};

  bool operator==(const Settings&) const = default;
};

}  // namespace herdless::origin
