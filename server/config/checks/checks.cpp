#include "config/checks/checks.hpp"

#include <algorithm>

#include "config/settings/readers.hpp"
#include "config/yaml/files.hpp"

namespace herdless::config {

void check_listener(const Value& item, const Listen& listen, const Config& config) {
  if (listen.address.port() != 0 && std::ranges::count(config.listen, listen.address, &Listen::address) > 0)
    item.fail("is listed twice");
  if (listen.proxy_protocol && config.trusted_proxies.empty())
    item.fail("has proxy_protocol, so trusted_proxies must name the load balancer");
}

void check_fleet(const Value& section, const fleet::Settings& fleet) {
  if (fleet.identity.cert.empty() != fleet.identity.key.empty())
    section.fail("needs both `cert` and `key`, or neither");
  if (!fleet.identity.cert.empty()) load_certificate(section, fleet.identity, false);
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

void settle_purge(const Value& section, proxy::PurgeSettings& purge) {
  if (!purge.is_on && section.is_mapping() && !section.member("allow") && purge.token.empty())
    section.fail("needs `allow` or `token`, such as `purge: {allow: [127.0.0.1]}`");
  purge.is_on = true;
}

void check_surroundings(const Config& config) {
  if (config.log.access != "off" && config.log.access != "stdout")
    require_writable(config.log.access, "log.access");
  try {
    disk::check_paths(config.disk);
  } catch (const std::runtime_error& error) {
    throw ConfigError(error.what());
  }
}

}  // namespace herdless::config
