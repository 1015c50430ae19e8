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
  std::vector<net::CertificatePtr> certificates = {};  // one for each identity; null until its file exists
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

// The table in settings/ has the meaning and the default of each.
struct Config {
  std::string file;  // empty if it came from flags
  std::string text;  // the file's text, or the equivalent of the flags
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

// The configuration of an empty file: one route, and an origin without a URL.
const Config& defaults();
// Returns the default of a key such as `admin.listen` as YAML, or an empty string if it has none.
std::string default_of(std::string_view key);

// Throws a ConfigError that names the file and the cause.
std::string read_whole_file(const std::string& path, size_t max_size);

Config load_config(const std::string& path);
Config reread_config(const Config& current);
Config parse_config(const std::string& text, const std::string& file_name);

// A flag that stands for a key of the file.
struct Flag {
  std::string name;  // such as `--ttl`
  std::string path;  // such as `defaults.ttl`, with at most one dot
  std::string value;
};
Config config_from_flags(const std::vector<Flag>& flags);

// For `check`: throws if a file that the server would write cannot be written.
void check_output_files(const Config& config);

}  // namespace herdless::config
