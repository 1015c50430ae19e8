#include "app/route_config.hpp"

#include <algorithm>

#include "http/url.hpp"

namespace herdless::app {
namespace {

using Keys = std::vector<Mapping::Key>;

origin::Endpoint read_endpoint(const Value& value) {
  constexpr std::string_view expected =
      "a URL such as http://127.0.0.1:3000, https://app.example or unix:/run/app.sock";
  if (const std::string text = value.text(expected); text.starts_with("unix:")) {
    const std::string path = text.substr(text.starts_with("unix:///") ? 7 : 5);
    if (!path.starts_with('/') || !net::Address::of_unix_socket(path))
      value.fail_expecting("an absolute path of at most 107 bytes");
    return {"unix:" + path, path, 0};
  }
  if (value.text(expected).find('@') != std::string::npos)
    value.fail("a user or password cannot be part of the URL");
  const http::Url url = value.parsed(http::parse_url, expected);

  if (url.target != "/")
    value.fail("the URL cannot have a path or a query: requests reach the origin unchanged");
  const uint64_t port =
      http::parse_decimal(http::port_of(url.authority)).value_or(url.scheme == "https" ? 443 : 80);
  if (port == 0) value.fail_expecting("a port from 1 to 65535");
  return {concat(url.scheme, "://", url.authority), std::string(http::host_of(url.authority)),
          static_cast<uint16_t>(port)};
}

std::vector<origin::Endpoint> read_replicas(const Value& value) {
  std::vector<origin::Endpoint> replicas;
  for (const Value& item : value.items(256)) {
    replicas.push_back(read_endpoint(item));
    if (std::count(replicas.begin(), replicas.end(), replicas.back()) > 1) item.fail("is listed twice");
  }
  if (replicas.empty()) value.fail("needs at least one URL");
  // So that routes which list them in another order still share one queue.
  std::sort(replicas.begin(), replicas.end(), [](const auto& a, const auto& b) { return a.url < b.url; });
  return replicas;
}

// One origin has one queue, however many routes lead to it.
void require_same_limits(const Value& route, const origin::Settings& own, const origin::Settings& other) {
  if (own.replicas == other.replicas &&
      (own.max_concurrency != other.max_concurrency || own.max_queue != other.max_queue)) {
    route.fail(concat("origin ", own.replicas.front().url,
                      " has another max_concurrency or max_queue elsewhere; to limit this route alone, write "
                      "its own `max_concurrency`, outside `origin`"));
  }
}

policy::Names read_names(const Value& value) {
  policy::Names names;
  for (const Value& item : value.items()) {
    names.push_back(item.text("a name"));
    if (names.back().empty() || names.back().find_first_of(" ,;=&") != std::string::npos) {
      item.fail_expecting("one name; write several as [a, b]");
    }
  }
  return names;
}

Keys setting_keys(policy::Route& route, origin::Settings& origin) {
  return {
      {"origin", [&](const Value& v) { read_origin(v, origin); }},
      {"cache", [&](const Value& v) { route.cache = v.boolean(); }},
      {"ttl", [&](const Value& v) { route.ttl = v.duration(); }},
      {"ttl_mode",
       [&](const Value& v) {
         route.ttl_mode = static_cast<policy::TtlMode>(v.choice({"override", "fallback", "force"}));
       }},
      {"not_found_ttl", [&](const Value& v) { route.not_found_ttl = v.duration(); }},
      {"heuristic", [&](const Value& v) { route.heuristic = v.boolean(); }},
      {"beta", [&](const Value& v) { route.beta = v.number(0, 1000); }},
      {"early_window", [&](const Value& v) { route.early_window = v.share(); }},
      {"jitter", [&](const Value& v) { route.jitter = v.share(); }},
      {"stale_while_revalidate", [&](const Value& v) { route.stale_while_revalidate = v.duration(); }},
      {"stale_if_error", [&](const Value& v) { route.stale_if_error = v.duration(); }},
      {"on_busy",
       [&](const Value& v) {
         route.on_busy = static_cast<policy::OnBusy>(v.choice({"wait", "reject", "fetch"}));
       }},
      {"wait_timeout", [&](const Value& v) { route.wait_timeout = v.duration(1ms); }},
      {"max_concurrency",
       [&](const Value& v) { route.max_concurrency = v.is_off() ? 0 : v.count(1, 1'000'000); }},
      {"long_poll", [&](const Value& v) { route.long_poll = v.boolean(); }},
      {"on_write",
       [&](const Value& v) {
         route.on_write = static_cast<policy::OnWrite>(v.choice({"purge", "soft", "ignore"}));
       }},
      {"revalidate", [&](const Value& v) { route.revalidate = v.boolean(); }},
      {"compress", [&](const Value& v) { route.compress = v.boolean(); }},
      {"query",
       [&](const Value& section) {
         Mapping(section).read(
             {{"ignore", [&](const Value& v) { route.ignored_parameters = read_names(v); }},
              {"bypass", [&](const Value& v) { route.bypass_parameters = read_names(v); }}});
       }},
      {"headers",
       [&](const Value& section) {
         Mapping(section).read(
             {{"credentials", [&](const Value& v) { route.credential_headers = read_names(v); }},
              {"forward", [&](const Value& v) { route.forwarded_headers = read_names(v); }}});
       }},
      {"cookies",
       [&](const Value& section) {
         Mapping(section).read({{"ignore", [&](const Value& v) { route.ignored_cookies = read_names(v); }},
                                {"session", [&](const Value& v) { route.session_cookies = read_names(v); }},
                                {"key", [&](const Value& v) { route.key_cookies = read_names(v); }}});
       }},
  };
}

std::string read_path(const Value& value) {
  const std::string path = value.text("a path such as /news/*");
  if (!path.starts_with('/') && !path.starts_with('*'))
    value.fail_expecting("a path that starts with / or *");
  if (path.find('?') != std::string::npos)
    value.fail("a route matches the path without its query; see query.bypass");
  return http::percent_decode(path);
}

std::string read_host(const Value& value) {
  std::string host = http::lowercase(value.text("a host name"));
  if (host.empty() || host.find_first_of("/ ,") != std::string::npos) {
    value.fail_expecting("one host such as example.com or \"*.example.com\"");
  }
  return host;
}

}  // namespace

std::string read_ca_file(const Value& value) {
  std::string path = value.text("a file");
  try {
    net::TlsContext::for_client(path);
  } catch (const std::runtime_error& error) {
    value.fail(error.what());
  }
  return path;
}

void read_origin(const Value& value, origin::Settings& origin) {
  if (!value.is_mapping()) {
    origin.replicas = read_replicas(value);
    return;
  }
  Mapping(value).read({
      {"url", [&](const Value& v) { origin.replicas = read_replicas(v); }},
      {"max_concurrency", [&](const Value& v) { origin.max_concurrency = v.count_or_auto(1'000'000); }},
      {"max_queue", [&](const Value& v) { origin.max_queue = v.count(0, 10'000'000); }},
      {"connect_timeout", [&](const Value& v) { origin.connect_timeout = v.duration(1ms); }},
      {"response_timeout", [&](const Value& v) { origin.response_timeout = v.duration(1ms); }},
      {"idle_timeout", [&](const Value& v) { origin.idle_timeout = v.duration(); }},
      {"ca_file", [&](const Value& v) { origin.ca_file = read_ca_file(v); }},
      {"verify", [&](const Value& v) { origin.verify = v.boolean(); }},
  });
  if (origin.replicas.empty()) value.fail("needs a `url`");
}

void read_defaults(const Value& value, policy::Route& route, origin::Settings& origin) {
  Mapping(value).read(setting_keys(route, origin));
}

void read_routes(const Value& value, const policy::Route& defaults, const origin::Settings& origin,
                 Config& config) {
  for (const Value& item : value.items()) {
    policy::Route route = defaults;
    origin::Settings own_origin = origin;
    route.name.clear();
    bool selects = false;
    Keys keys = setting_keys(route, own_origin);
    keys.push_back({"name", [&](const Value& v) { route.name = v.text(); }});
    keys.push_back({"path", [&](const Value& v) { route.path = read_path(v), selects = true; }});
    keys.push_back({"host", [&](const Value& v) { route.host = read_host(v), selects = true; }});
    Mapping(item).read(keys);
    if (!selects) item.fail("needs a `path` or a `host`; settings for everything go under `defaults`");
    if (route.name.empty()) route.name = route.host == "*" ? route.path : route.host + route.path;
    add_warnings(item, route, config);
    require_same_limits(item, own_origin, origin);
    for (const origin::Settings& other : config.origins) require_same_limits(item, own_origin, other);
    config.routes.add(std::move(route));
    config.origins.push_back(std::move(own_origin));
  }
}

void add_warnings(const Value& value, const policy::Route& route, Config& config) {
  const auto warn = [&](std::string_view problem) { config.warnings.push_back(value.describe(problem)); };
  if (route.cache && route.ttl_mode == policy::TtlMode::force) {
    if (route.path.ends_with('*') && route.path.find_first_not_of("/*") == std::string::npos) {
      warn("`ttl_mode: force` on a catch-all route drops every cookie, which breaks logins and forms");
    }
    if (!route.ttl) warn("`ttl_mode: force` has no `ttl` to force");
  }
  // A pattern that matches another's text, stars and all, matches whatever that one does.
  const auto earlier =
      std::find_if(config.routes.begin(), config.routes.end(), [&](const policy::Route& other) {
        return (other.path == "/*" || http::glob_matches(other.path, route.path)) &&
               http::glob_matches(other.host, route.host);
      });
  if (earlier != config.routes.end())
    warn(concat("is never used: the earlier route ", earlier->name, " matches first"));
}

}  // namespace herdless::app
