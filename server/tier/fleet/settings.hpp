#pragma once

#include "http/text/text.hpp"
#include "net/tls.hpp"
#include "origin/settings.hpp"

namespace herdless::fleet {

struct Server {
  enum class Kind { single, sentinel, cluster };

  std::string url;  // without the user and password, so it may be logged
  Kind kind = Kind::single;
  std::vector<origin::Endpoint> seeds;  // the one server, the sentinels, or some nodes of the cluster
  bool secure = false;
  std::string user = {};
  std::string password = {};
  std::string master = {};  // the name by which the sentinels know the master
  uint64_t database = 0;

  bool operator==(const Server&) const = default;
};

// `redis://[[user]:password@]host[:port][/database]`, `redis+sentinel://...host,host/master[/database]` or
// `redis+cluster://...host,host`, each with `rediss` for TLS.
std::optional<Server> parse_server_url(std::string_view url);

origin::Endpoint endpoint_at(std::string_view host, uint16_t port);

// The `fleet` section. The table of settings has the meaning and the default of each.
struct Settings {
  std::optional<Server> server;
  std::string prefix;
  Duration timeout{};
  Duration lease{};
  std::string ca_file;
  std::string tls_name = {};
  net::Identity identity = {};  // empty for none
  size_t max_concurrency{};     // 0 for no limit

  // The purges, the members and the shares have keys in one slot.
  std::string home_key(std::string_view name) const { return concat(prefix, "{purges}:", name); }
  // Channels are shared by all of a server's databases.
  std::string channel(std::string_view name) const { return concat(prefix, name, ':', server->database); }

  bool operator==(const Settings&) const = default;
};

}  // namespace herdless::fleet
