#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "cache/store/store.hpp"
#include "net/certificate.hpp"
#include "observe/access_log.hpp"
#include "origin/settings.hpp"
#include "proxy/purge/settings.hpp"
#include "proxy/warm/warmer.hpp"
#include "tier/disk/settings.hpp"
#include "tier/fleet/settings.hpp"

namespace herdless::config {

struct Listen {
  net::Address address;
  std::vector<net::Identity> identities = {};          // empty for plain HTTP
  std::vector<net::CertificatePtr> certificates = {};  // one for each, which is empty while it is awaited
  bool http2 = false;
  bool proxy_protocol = false;

  bool has_tls() const { return !identities.empty(); }
};

struct AdminSettings {
  std::optional<net::Address> listen;  // empty for `off`
  bool listen_is_default = true;
  std::string token;
};

enum class Mode { cache, observe };

// config/table.cpp has the meaning and the default of each.
struct Config {
  std::string file;  // empty if it came from flags
  std::string text;  // of that file, or what it would say
  Mode mode{};
  std::string preset;
  std::string acme_challenges;
  std::vector<Listen> listen;
  size_t workers = 0;  // 0 is one for each processor
  std::vector<net::Network> trusted_proxies;
  proxy::PurgeSettings purge;
  cache::Settings cache;
  disk::Settings disk;
  net::Limits limits;
  fleet::Settings fleet;
  AdminSettings admin;
  observe::LogSettings log;
  policy::Routes routes;
  std::vector<origin::Settings> origins;  // one for each route

  std::vector<proxy::WarmItem> warm;

  std::vector<std::string> warnings;
};

// Its text is for the operator: the file, line and key, and what was expected.
struct ConfigError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Of a file that writes nothing: one route, and an origin without a URL.
const Config& defaults();
// As YAML, for a key such as `admin.listen`. Empty if it has none.
std::string default_of(std::string_view key);

Config load_config(const std::string& path);
Config reread_config(const Config& current);
Config parse_config(const std::string& text, const std::string& file_name);

// A flag that stands for a key of the file.
struct Flag {
  std::string name;     // `--ttl`
  std::string section;  // `defaults`; empty at the top level
  std::string key;      // `ttl`
  std::string value;

  std::string path() const { return section.empty() ? key : section + '.' + key; }
};
Config config_from_flags(const std::vector<Flag>& flags);

}  // namespace herdless::config
