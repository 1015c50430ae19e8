#include "app/site_builder.hpp"

namespace herdless::app {
namespace {

std::shared_ptr<origin::Origin> find_origin(const proxy::Site& site, const origin::Settings& settings) {
  for (const auto& known : site.origins) {
    if (known->is_that_of(settings)) return known;
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<const proxy::Site> build_site(const config::Config& config, observe::Metrics& metrics,
                                              const origin::Resolver& resolver, const proxy::Site* before) {
  auto site = std::make_shared<proxy::Site>();
  site->routes = config.routes;
  site->trusted_proxies = proxy::TrustedProxies(config.trusted_proxies);
  site->limits = config.limits;
  for (const policy::Route& route : config.routes) {
    const origin::Settings& settings = config.origins[route.index];
    auto origin = find_origin(*site, settings);
    if (!origin) {
      if (before != nullptr) origin = find_origin(*before, settings);
      if (!origin) origin = std::make_shared<origin::Origin>(settings, resolver);
      site->origins.push_back(origin);
    }
    site->targets.push_back({origin.get(), settings, &metrics.route(route.name)});
  }
  return site;
}

}  // namespace herdless::app
