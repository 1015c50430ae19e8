#include "app/site_builder.hpp"

namespace herdless::app {
namespace {

// Returns the matching object from this site, or else from the previous site, or else a new one.
template <typename Shared, typename Fits, typename... Arguments>
Shared* find_or_make(std::vector<std::shared_ptr<Shared>>& own,
                     const std::vector<std::shared_ptr<Shared>>& last, const Fits& fits,
                     const Arguments&... arguments) {
  if (const auto found = std::ranges::find_if(own, fits); found != own.end()) return found->get();
  const auto kept = std::ranges::find_if(last, fits);
  return own.emplace_back(kept != last.end() ? *kept : std::make_shared<Shared>(arguments...)).get();
}

// Returns the routes without any setting that would change a request or an answer. A write still purges what
// was stored earlier.
policy::Routes only_observing(const policy::Routes& routes) {
  policy::Routes observed;
  for (policy::Route route : routes) {
    route.is_observed = true;
    route.request_rules = route.response_rules = {};
    route.browser_ttl.reset();
    route.esi = policy::Esi::off;
    observed.add(std::move(route));
  }
  return observed;
}

}  // namespace

std::shared_ptr<const proxy::Site> build_site(const config::Config& config, observe::Metrics& metrics,
                                              const origin::Resolver& resolver, const proxy::Site* before) {
  auto site = std::make_shared<proxy::Site>();
  site->routes = config.mode == config::Mode::observe ? only_observing(config.routes) : config.routes;
  site->trusted_proxies = proxy::TrustedProxies(config.trusted_proxies);
  site->limits = config.limits;
  site->purge = config.purge;
  for (const config::Listen& each : config.listen) site->ports.push_back(each.address.port());
  site->has_only_local_visitors =
      config.trusted_proxies.empty() && std::ranges::all_of(config.listen, [](const config::Listen& each) {
        return each.address.ip().is_loopback();
      });
  const proxy::Site& last = before != nullptr ? *before : *site;
  // A sender that was caught relaying browsers' requests stays barred from purging, unless the reload changed
  // the networks.
  if (last.purge.allow == site->purge.allow && last.trusted_proxies.networks() == config.trusted_proxies)
    site->purge_senders_with_browsers = last.purge_senders_with_browsers.load();
  if (last.challenges && last.challenges->web_root() == config.acme_challenges) {
    site->challenges = last.challenges;
  } else if (!config.acme_challenges.empty()) {
    site->challenges = std::make_shared<proxy::Challenges>(config.acme_challenges);
  }
  for (const policy::Route& route : config.routes) {
    const origin::Settings& settings = config.origins[route.index];
    const auto has_replicas = [&](const auto& origin) { return origin->replicas == settings.replicas; };
    const auto checks_alike = [&](const auto& connector) { return connector->is_that_of(settings); };
    site->targets.push_back(
        {find_or_make(site->origins, last.origins, has_replicas, settings, config.fleet.max_concurrency),
         find_or_make(site->connectors, last.connectors, checks_alike, settings, resolver), settings,
         &metrics.route(route.name)});
  }
  return site;
}

}  // namespace herdless::app
