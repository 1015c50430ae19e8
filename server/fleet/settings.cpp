#include "fleet/settings.hpp"

#include "http/text.hpp"
#include "http/url.hpp"

namespace herdless::fleet {

std::optional<Server> parse_server_url(std::string_view url) {
  const std::string scheme = http::lowercase(http::take_until(url, ':'));
  if ((scheme != "redis" && scheme != "rediss") || !url.starts_with("//")) return std::nullopt;
  url.remove_prefix(2);
  Server server;
  server.secure = scheme == "rediss";
  // The last @, since passwords are often pasted in without escaping.
  if (const size_t at = url.rfind('@'); at != std::string_view::npos) {
    std::string_view secret = url.substr(0, at);
    if (secret.find(':') != std::string_view::npos)
      server.user = http::percent_decode(http::take_until(secret, ':'));
    server.password = http::percent_decode(secret);
    url.remove_prefix(at + 1);
  }
  const std::string_view authority = http::take_until(url, '/');
  const auto database = url.empty() ? 0 : http::parse_decimal(url);
  if (!http::is_valid_authority(authority) || !database) return std::nullopt;
  server.database = *database;
  server.endpoint = {concat(scheme, "://", authority), std::string(http::host_of(authority)),
                     static_cast<uint16_t>(http::parse_decimal(http::port_of(authority)).value_or(6379))};
  return server;
}

}  // namespace herdless::fleet
