#pragma once

#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "admin/api.hpp"
#include "cache/store/store.hpp"
#include "disk/snapshot_keeper.hpp"
#include "fleet/settings.hpp"
#include "observe/access_log.hpp"
#include "origin/settings.hpp"
#include "proxy/warm/warmer.hpp"

namespace herdless::app {

struct Listen {
  net::Address address;
  std::shared_ptr<const net::TlsContext> tls = nullptr;
};

struct Config {
  std::string file;  // empty if it came from flags
  std::vector<Listen> listen{{*net::Address::parse("127.0.0.1", 8080)}};
  size_t workers = 0;  // 0 is one for each processor
  std::vector<net::Network> trusted_proxies;
  cache::Settings cache;
  disk::SnapshotSettings snapshot;
  net::Limits limits;
  fleet::Settings fleet;
  admin::Settings admin;
  observe::LogSettings log;
  policy::Routes routes;
  std::vector<origin::Settings> origins;  // one for each route

  std::vector<proxy::WarmItem> warm;

  std::vector<std::string> warnings;
  std::set<std::string> known_keys;  // every key that the loader looked for, as `cache.max_memory`
};

// Its text is for the operator: the file, line and key, and what was expected.
struct ConfigError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

Config load_config(const std::string& path);
Config reread_config(const Config& current);
Config parse_config(const std::string& text, const std::string& file_name);

// A flag that stands for a key of the file.
struct Flag {
  std::string name;     // `--ttl`
  std::string section;  // `defaults`; empty at the top level
  std::string key;      // `ttl`
  std::string value;
};
Config config_from_flags(const std::vector<Flag>& flags);

}  // namespace herdless::app
