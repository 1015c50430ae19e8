#include "config/checks.hpp"

#include <algorithm>

namespace herdless::config {

void check_listener(const Value& item, const Listen& listen, const Config& config) {
  if (listen.address.port() != 0 && std::ranges::count(config.listen, listen.address, &Listen::address) > 0)
    item.fail("is listed twice");
}

void settle_cache(const Value& section, cache::Settings& cache) {
  const auto written = section.member("max_object");
  cache.max_object =
      written ? written->size(1, cache.max_memory) : std::min(cache.max_object, cache.max_memory / 2);
}

void settle_admin(const Value& section, AdminSettings& admin) {
  const auto written = section.member("listen");
  admin.listen_is_default = !written;
  if (written && admin.listen && !admin.listen->ip().is_loopback() && admin.token.empty())
    written->fail("is not a loopback address, so admin.token must be set");
}

void require_same_limits(const Value& route, const origin::Settings& own, const origin::Settings& other) {
  if (own.replicas == other.replicas &&
      (own.max_concurrency != other.max_concurrency || own.max_queue != other.max_queue)) {
    route.fail(concat("origin ", own.replicas.front().url,
                      " has another max_concurrency or max_queue elsewhere; to limit this route alone, write "
                      "its own `max_concurrency`, outside `origin`"));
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

}  // namespace herdless::config
