#include "fleet/settings.hpp"

#include <boost/url.hpp>

#include "http/text.hpp"
#include "http/url.hpp"

namespace herdless::fleet {

std::optional<Server> parse_server_url(std::string_view url) {
  // Passwords are often pasted in without escaping, so all up to the last @ is taken out first.
  const size_t start = url.find("://") + 3;
  const size_t at = url.rfind('@');
  const bool has_secret = at != std::string_view::npos && at >= start;
  std::string_view secret = has_secret ? url.substr(start, at - start) : "";
  const std::string rest = has_secret ? concat(url.substr(0, start), url.substr(at + 1)) : std::string(url);
  const auto parsed = boost::urls::parse_absolute_uri(rest);
  if (!parsed || parsed->has_query() || !http::is_valid_authority(parsed->encoded_authority()))
    return std::nullopt;
  const std::string scheme = http::lowercase(parsed->scheme());
  const auto database = parsed->segments().empty() ? 0 : http::parse_decimal(parsed->path().substr(1));
  if ((scheme != "redis" && scheme != "rediss") || !database) return std::nullopt;

  Server server;
  server.endpoint = {concat(scheme, "://", std::string_view(parsed->encoded_authority())),
                     std::string(parsed->encoded_host()),
                     parsed->port().empty() ? uint16_t{6379} : parsed->port_number()};
  server.secure = scheme == "rediss";
  if (secret.find(':') != std::string_view::npos)
    server.user = http::percent_decode(http::take_until(secret, ':'));
  server.password = http::percent_decode(secret);
  server.database = *database;
  return server;
}

}  // namespace herdless::fleet
