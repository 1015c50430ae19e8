#include "app/config.hpp"

#include <fstream>
#include <system_error>

#include "app/route_config.hpp"
#include "app/units.hpp"
#include "app/yaml_text.hpp"

namespace herdless::app {
namespace {

constexpr size_t kib = 1024;
constexpr size_t max_file_size = 4 * kib * kib;

net::Address read_address(const Value& value) {
  return value.parsed(parse_listen_address,
                      "an address such as 127.0.0.1:8080, 0.0.0.0:80 or \"[::1]:8080\" in quotes");
}

std::shared_ptr<const net::TlsContext> read_certificates(const Value& value) {
  std::vector<net::TlsContext::Identity> identities;
  for (const Value& item : value.items()) {
    net::TlsContext::Identity& identity = identities.emplace_back();
    Mapping(item).read({{"cert", [&](const Value& v) { identity.cert = v.text("a file"); }},
                        {"key", [&](const Value& v) { identity.key = v.text("a file"); }}});
    if (identity.cert.empty() || identity.key.empty()) item.fail("needs a `cert` and a `key`");
  }
  if (identities.empty()) value.fail("needs a certificate");
  try {
    return net::TlsContext::for_server(identities);
  } catch (const std::runtime_error& error) {
    value.fail(error.what());
  }
}

void read_listen(const Value& value, Config& config) {
  config.listen.clear();
  for (const Value& item : value.items(64)) {
    std::optional<net::Address> address;
    std::shared_ptr<const net::TlsContext> tls;
    if (item.is_mapping()) {
      Mapping(item).read({{"address", [&](const Value& v) { address = read_address(v); }},
                          {"tls", [&](const Value& v) { tls = read_certificates(v); }}});
    } else {
      address = read_address(item);
    }
    if (!address) item.fail("needs an `address`");
    if (address->port() != 0 && std::any_of(config.listen.begin(), config.listen.end(),
                                            [&](const Listen& other) { return other.address == *address; })) {
      item.fail("is listed twice");
    }
    config.listen.push_back({*address, std::move(tls)});
  }
  if (config.listen.empty()) value.fail("needs at least one address");
}

void read_cache(const Value& section, cache::Settings& cache, disk::SnapshotSettings& snapshot) {
  Mapping(section).read({
      {"max_memory",
       [&](const Value& v) {
         cache.max_memory = v.size(64 * kib);
         cache.max_object = std::min(cache.max_object, cache.max_memory / 2);
       }},
      {"max_object", [&](const Value& v) { cache.max_object = v.size(1, cache.max_memory); }},
      {"snapshot",
       [&](const Value& v) {
         snapshot.path = v.is_off() ? "" : v.text("a file");
         if (v.is("") || v.is("on") || v.is("true") || v.is("yes")) v.fail_expecting("a file, or off");
       }},
      {"snapshot_interval", [&](const Value& v) { snapshot.interval = v.duration(10ms); }},
  });
}

void read_limits(const Value& section, Config& config) {
  net::Limits& limits = config.limits;
  constexpr size_t most = 16 * kib * kib;
  Mapping(section).read({
      {"max_target", [&](const Value& v) { limits.max_target = v.size(16, most); }},
      {"max_request_head", [&](const Value& v) { limits.max_request_head = v.size(256, most); }},
      {"max_response_head", [&](const Value& v) { limits.max_response_head = v.size(256, most); }},
      {"max_fields", [&](const Value& v) { limits.max_fields = v.count(4, 10'000); }},
      {"max_chunk_line", [&](const Value& v) { limits.max_chunk_line = v.size(16, most); }},
      {"max_trailers", [&](const Value& v) { limits.max_trailers = v.size(16, most); }},
      {"max_request_body", [&](const Value& v) { limits.max_request_body = v.size(0); }},
      {"max_variants", [&](const Value& v) { config.cache.max_variants = v.count(1, 1000); }},
      {"max_waiters", [&](const Value& v) { config.cache.max_waiters = v.count(1, 10'000'000); }},
      {"max_connections", [&](const Value& v) { limits.max_connections = v.count(1, 10'000'000); }},
      {"head_timeout", [&](const Value& v) { limits.head_timeout = v.duration(1ms); }},
      {"body_timeout", [&](const Value& v) { limits.body_timeout = v.duration(1ms); }},
      {"send_timeout", [&](const Value& v) { limits.send_timeout = v.duration(1ms); }},
      {"idle_timeout", [&](const Value& v) { limits.idle_timeout = v.duration(1ms); }},
      {"stream_timeout", [&](const Value& v) { limits.stream_timeout = v.duration(1ms); }},
      {"drain_timeout", [&](const Value& v) { limits.drain_timeout = v.duration(); }},
  });
}

void read_admin(const Value& section, admin::Settings& admin) {
  Mapping(section).read({
      {"token",
       [&](const Value& v) {
         admin.token = v.text("a token");
         if (admin.token.empty()) v.fail("is empty");
       }},
      {"listen",
       [&](const Value& v) {
         admin.listen = v.is_off() ? std::nullopt : std::optional(read_address(v));
         admin.listen_is_default = false;
         if (admin.listen && !admin.listen->ip().is_loopback() && admin.token.empty()) {
           v.fail("is not a loopback address, so admin.token must be set");
         }
       }},
  });
}

void read_fleet(const Value& section, fleet::Settings& fleet) {
  const auto read_url = [&](const Value& v) {
    fleet.server = fleet::parse_server_url(v.text("a URL"));
    // Without the value, which may hold a password.
    if (!fleet.server)
      v.fail("expected a URL such as redis://127.0.0.1:6379 or rediss://user:password@host:6380/2");
  };
  if (!section.is_mapping()) return read_url(section);
  Mapping(section).read({
      {"url", read_url},
      {"prefix",
       [&](const Value& v) {
         fleet.prefix = v.text();
         if (fleet.prefix.find_first_of("{}") != std::string::npos) v.fail_expecting("text without braces");
       }},
      {"timeout", [&](const Value& v) { fleet.timeout = v.duration(1ms); }},
      {"lease", [&](const Value& v) { fleet.lease = v.duration(100ms); }},
      {"ca_file", [&](const Value& v) { fleet.ca_file = read_ca_file(v); }},
  });
  if (!fleet.server) section.fail("needs a `url`");
}

void read_log(const Value& section, observe::LogSettings& log) {
  Mapping(section).read({
      {"access",
       [&](const Value& v) {
         log.access = v.is_off() ? "off" : v.is("stdout") ? "stdout" : v.text("off, stdout or a file");
         if (log.access.empty() || v.is("on") || v.is("true") || v.is("yes"))
           v.fail_expecting("off, stdout or a file");
       }},
      {"format",
       [&](const Value& v) {
         log.format = static_cast<observe::LogSettings::Format>(v.choice({"json", "combined"}));
       }},
  });
}

proxy::WarmItem read_warm_item(const Value& value) {
  proxy::WarmItem item;
  int urls = 0;
  const auto read_url = [&](const Value& v) {
    const auto parse = [](const std::string& text) {
      return http::parse_url(http::escape_as_a_browser_would(text));
    };
    item.url = v.parsed(parse, "the full public URL, such as http://example.com/");
    ++urls;
  };
  if (value.is_mapping()) {
    Mapping(value).read({{"url", read_url},
                         {"sitemap", [&](const Value& v) { read_url(v), item.is_sitemap = true; }},
                         {"every", [&](const Value& v) { item.every = v.duration(100ms); }}});
  } else {
    read_url(value);
  }
  if (urls != 1) value.fail("needs either a `url` or a `sitemap`");
  return item;
}

Config read_config(Source& source, const YAML::Node& document) {
  Config config;
  config.file = source.file;
  policy::Route defaults;
  origin::Settings origin;
  const Value root(source, document, "", 1);
  Mapping(root).read({
      {"listen", [&](const Value& v) { read_listen(v, config); }},
      {"workers", [&](const Value& v) { config.workers = v.count_or_auto(1024); }},
      {"trusted_proxies",
       [&](const Value& v) {
         for (const Value& item : v.items()) {
           config.trusted_proxies.push_back(
               item.parsed(net::Network::parse, "an address or a network such as 10.0.0.0/8"));
         }
       }},
      {"origin", [&](const Value& v) { read_origin(v, origin); }},
      {"cache", [&](const Value& v) { read_cache(v, config.cache, config.snapshot); }},
      {"limits", [&](const Value& v) { read_limits(v, config); }},
      {"admin", [&](const Value& v) { read_admin(v, config.admin); }},
      {"fleet", [&](const Value& v) { read_fleet(v, config.fleet); }},
      {"log", [&](const Value& v) { read_log(v, config.log); }},
      {"defaults",
       [&](const Value& v) {
         read_defaults(v, defaults, origin);
         add_warnings(v, defaults, config);
       }},
      {"routes", [&](const Value& v) { read_routes(v, defaults, origin, config); }},
      {"warm",
       [&](const Value& v) {
         for (const Value& item : v.items()) config.warm.push_back(read_warm_item(item));
       }},
  });
  if (origin.replicas.empty())
    root.fail("`origin` is missing; add a line such as `origin: http://127.0.0.1:3000`");
  config.routes.add(std::move(defaults));
  config.origins.push_back(std::move(origin));
  config.known_keys = std::move(source.known_keys);
  return config;
}

}  // namespace

Config load_config(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(max_file_size + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad())
    throw ConfigError(concat(path, ": ", std::generic_category().message(errno)));
  text.resize(static_cast<size_t>(file.gcount()));
  if (text.size() > max_file_size)
    throw ConfigError(concat(path, ": larger than ", format_size(max_file_size)));
  return parse_config(text, path);
}

Config reread_config(const Config& current) {
  if (current.file.empty()) throw ConfigError("herdless was started without --config");
  return load_config(current.file);
}

Config parse_config(const std::string& text, const std::string& file_name) {
  Source source{file_name, {}, {}};
  return read_config(source, parse_yaml(text, file_name));
}

Config config_from_flags(const std::vector<Flag>& flags) {
  Source source;
  YAML::Node document;
  for (const Flag& flag : flags) {
    (flag.section.empty() ? document[flag.key] : document[flag.section][flag.key]) = flag.value;
    source.flag_names[flag.section.empty() ? flag.key : concat(flag.section, '.', flag.key)] = flag.name;
  }
  return read_config(source, document);
}

}  // namespace herdless::app
