#include "advice/restrictions.hpp"

#include <xxhash.h>

#include <boost/algorithm/string/replace.hpp>

#include "advice/yaml_editor.hpp"

namespace herdless::advice {
namespace {

// Spells the page as Routes::find() will see its requests.
policy::Match match_of_page(const http::Url& url) {
  std::string path = http::percent_decode(url.target);
  std::ranges::replace(path, '*', policy::literal_star);
  std::string host(http::host_of(url.authority));
  if (host.ends_with('.')) host.pop_back();
  if (const std::string_view port = http::port_of(url.authority); !port.empty()) append(host, ':', port);
  return {{path}, {host}, url.scheme == "https" ? policy::Scheme::https : policy::Scheme::http};
}

void restrict_route(policy::Route& route, const Feature& cause) {
  if (cause.kind == Feature::Kind::cookie) {
    // A key cookie would no longer count as a login, and pages that are not public would then be stored.
    route.bypass_cookies.push_back(cause.name);
  } else if (cause.kind == Feature::Kind::header) {
    route.key_headers.push_back(cause.name);
  } else {
    route.cache = false;
  }
  // No tier serves a copy that was stored under other rules, even if its fetch is still under way. The nodes
  // of a fleet must agree on the result, so the hash has no random key.
  const std::string text = cause.text();
  route.rules += XXH3_64bits(text.data(), text.size());
}

}  // namespace

bool is_needed(const Restriction& restriction, const config::Config& config) {
  const policy::Route& route = config.routes.find(restriction.url);
  const Feature& cause = restriction.cause;
  if (cause.kind == Feature::Kind::cookie &&
      (policy::matches_any(route.bypass_cookies, cause.name) ||
       (policy::matches_any(route.key_cookies, cause.name) &&
        !(route.session_cookies && policy::matches_any(*route.session_cookies, cause.name)))))
    return false;
  if (cause.kind == Feature::Kind::header && policy::lists_header(route.key_headers, cause.name))
    return false;
  return route.cache;
}

config::Config with_restrictions(config::Config config, const Restrictions& restrictions) {
  if (restrictions.empty() || config.mode == config::Mode::observe) return config;
  std::map<size_t, std::vector<policy::Route>> pages_by_route;
  for (const Restriction& each : restrictions) {
    if (!is_needed(each, config)) continue;
    const policy::Route& route = config.routes.find(each.url);
    std::vector<policy::Route>& pages = pages_by_route[route.index];
    const policy::Match match = match_of_page(each.url);
    auto page = std::ranges::find(pages, match, &policy::Route::match);
    if (page == pages.end()) {
      // A host without a port matches every port, so it comes last.
      page = pages.insert(http::port_of(each.url.authority).empty() ? pages.end() : pages.begin(), route);
      page->match = match;
    }
    restrict_route(*page, each.cause);
  }
  // A page's route goes just before the one that it had, so that it takes no request from an earlier route.
  policy::Routes routes;
  std::vector<origin::Settings> origins;
  for (const policy::Route& route : config.routes) {
    for (policy::Route& page : pages_by_route[route.index]) routes.add(std::move(page));
    routes.add(route);
    origins.resize(routes.size(), config.origins[route.index]);
  }
  config.routes = std::move(routes);
  config.origins = std::move(origins);
  return config;
}

std::string describe(const Restriction& restriction, const config::Config& restricted) {
  const http::Url& url = restriction.url;
  const policy::Route& route = restricted.routes.find(url);
  std::string change = "It is no longer cached";
  std::string setting = "cache: false";
  if (restriction.cause.kind == Feature::Kind::cookie) {
    change = "Requests with that cookie now bypass the cache";
    setting = concat("cookies: {bypass: ", yaml_list(route.bypass_cookies), '}');
  } else if (restriction.cause.kind == Feature::Kind::header) {
    change = "Each value of that header now has its own copy";
    setting = concat("headers: {key: ", yaml_list(route.key_headers), '}');
  }
  std::string path = as_a_pattern(restriction.shown_path);
  if (restriction.shown_path != url.target) boost::replace_all(path, "%2A", "*");
  return concat(
      http::escape_as_a_browser_would(concat(url.scheme, "://", url.authority, restriction.shown_path)),
      " was shared, and has proved to be personal: it depends on ", restriction.cause.text(), ". ", change,
      ", until herdless restarts. To keep it so, put this first in `routes`",
      route.name == restricted.routes.back().name ? ""
                                                  : concat(", with the other settings of route ", route.name),
      ": {path: ", yaml_text(path), ", host: ", yaml_text(url.authority), ", ", setting, '}');
}

}  // namespace herdless::advice
