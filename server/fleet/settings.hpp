#pragma once

#include <optional>

#include "net/tls.hpp"
#include "origin/settings.hpp"

namespace herdless::fleet {

struct Server {
  origin::Endpoint endpoint;  // its `url` has no user or password, so it may be logged
  bool secure = false;
  std::string user;
  std::string password;
  uint64_t database = 0;

  bool operator==(const Server&) const = default;
};

// `redis://[[user]:password@]host[:port][/database]`, or `rediss://`.
std::optional<Server> parse_server_url(std::string_view url);

// The `fleet` section. config/table.cpp has the meaning and the default of each.
struct Settings {
  std::optional<Server> server;
  std::string prefix;
  Duration timeout{};
  Duration lease{};
  std::string ca_file;

  bool operator==(const Settings&) const = default;
};

}  // namespace herdless::fleet
