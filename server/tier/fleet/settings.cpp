#include "tier/fleet/settings.hpp"

#include "http/url/url.hpp"

namespace herdless::fleet {

origin::Endpoint endpoint_at(std::string_view host, uint16_t port) {
  const bool needs_brackets = !host.starts_with('[') && host.find(':') != std::string_view::npos;
  std::string name = needs_brackets ? concat('[', host, ']') : std::string(host);
  return {concat(name, ':', port), std::move(name), port};
}

// No URL parser takes a list of hosts, or a password that was pasted in without escaping.
std::optional<Server> parse_server_url(std::string_view url) {
  using Kind = Server::Kind;
  Server server;
  const std::string scheme = http::lowercase(http::take_until(url, ':'));
  std::string_view variety = scheme;
  const std::string_view protocol = http::take_until(variety, '+');
  server.secure = protocol == "rediss";
  server.kind = variety == "sentinel" ? Kind::sentinel : variety == "cluster" ? Kind::cluster : Kind::single;
  if ((!server.secure && protocol != "redis") || (server.kind == Kind::single && !variety.empty()) ||
      !url.starts_with("//"))
    return std::nullopt;
  url.remove_prefix(2);

  if (const size_t at = url.rfind('@'); at != std::string_view::npos) {
    std::string_view secret = url.substr(0, at);
    if (secret.find(':') != std::string_view::npos)
      server.user = http::percent_decode(http::take_until(secret, ':'));
    server.password = http::percent_decode(secret);
    url.remove_prefix(at + 1);
  }
  std::string_view hosts = http::take_until(url, '/');
  server.url = concat(scheme, "://", hosts);
  while (!hosts.empty()) {
    const std::string_view authority = http::trim(http::take_until(hosts, ','));
    const uint64_t port =
        http::parse_decimal(http::port_of(authority)).value_or(server.kind == Kind::sentinel ? 26379 : 6379);
    if (!http::is_valid_authority(authority) || port == 0 || port > UINT16_MAX) return std::nullopt;
    server.seeds.push_back(endpoint_at(http::host_of(authority), static_cast<uint16_t>(port)));
  }
  if (server.kind == Kind::sentinel) server.master = http::percent_decode(http::take_until(url, '/'));
  const auto database = url.empty() ? 0 : http::parse_decimal(url);
  server.database = database.value_or(0);
  const bool is_whole = server.kind == Kind::single     ? server.seeds.size() == 1
                        : server.kind == Kind::sentinel ? !server.master.empty()
                                                        : server.database == 0;
  return database && is_whole && !server.seeds.empty() ? std::optional(server) : std::nullopt;
}

}  // namespace herdless::fleet
