#include "config/checks/warnings.hpp"

#include "http/caching/cache_control.hpp"

namespace herdless::config {
namespace {

using policy::Names;
using policy::Route;

template <typename... Parts>
void warn(Config& config, const Value& value, const Parts&... problem) {
  std::string warning = value.describe(concat(problem...));
  if (std::ranges::count(config.warnings, warning) == 0) config.warnings.push_back(std::move(warning));
}

Names those_not_in(const Names& others, Names names) {
  std::erase_if(names, [&](const std::string& name) { return policy::matches_any(others, name); });
  return names;
}

bool is_catch_all(std::string_view path) {
  return path.ends_with('*') && path.find_first_not_of("/*") == std::string_view::npos;
}

bool is_set_anew(const policy::HeaderRules& rules, const policy::HeaderRules& inherited,
                 const std::string& name) {
  return rules.set.contains(name) &&
         (!inherited.set.contains(name) || inherited.set.at(name) != rules.set.at(name));
}

void warn_of_response_rules(const Value& value, const policy::HeaderRules& rules,
                            const policy::HeaderRules& inherited, Config& config) {
  for (const std::string name :
       {"cache-control", "cdn-cache-control", "surrogate-control", "x-accel-expires", "expires", "vary"}) {
    const bool is_removed = policy::lists_header(those_not_in(inherited.remove, rules.remove), name);
    bool loosens = is_set_anew(rules, inherited, name);
    if (loosens && name.ends_with("-control")) {
      http::Fields told;
      told.add("Cache-Control", rules.set.at(name).second);
      const http::CacheControl control = http::parse_cache_control(told);
      loosens = !control.is_private && !control.no_store;
    }
    if (loosens || (is_removed && (name == "cache-control" || name == "vary"))) {
      warn(config, value, "headers.response changes ", name,
           " on personal pages too, so a cache in front may share them; `browser_ttl` is for shared pages "
           "alone");
    }
  }
}

// If a pattern matches the text of another, including its stars, it matches everything that the other does.
bool covers(const policy::Match& earlier, std::string_view scheme, std::string_view host,
            std::string_view path) {
  const std::string_view rooted =
      path.starts_with('*') && std::ranges::count(earlier.paths, "/*") > 0 ? "/*" : path;
  return earlier.preset_paths.empty() &&
         earlier.fits(scheme, http::host_of(host), http::port_of(host), rooted);
}

// If earlier routes together take all requests for this path, returns one of them.
const Route* find_shadowing_route(const policy::Match& match, const std::string& path,
                                  const policy::Routes& routes) {
  const Route* shadowing = nullptr;
  for (const std::string_view scheme : {"http", "https"}) {
    if (match.scheme == (scheme == "http" ? policy::Scheme::https : policy::Scheme::http)) continue;
    for (const std::string& host : match.hosts) {
      const auto earlier = std::ranges::find_if(
          routes, [&](const Route& route) { return covers(route.match, scheme, host, path); });
      if (earlier == routes.end()) return nullptr;
      shadowing = &*earlier;
    }
  }
  return shadowing;
}

}  // namespace

void warn_of_settings(const Value& value, const Route& route, const Route& inherited, Config& config) {
  static constexpr auto impersonal_headers = std::to_array<std::string_view>(
      {"User-Agent", "Accept", "Accept-*", "Origin", "Referer", "Host", "Sec-*", "DNT", "X-Forwarded-Proto"});
  if (route.cache && route.ttl_mode == policy::TtlMode::force) {
    if (std::ranges::any_of(route.match.paths, is_catch_all))
      warn(config, value,
           "`ttl_mode: force` on a catch-all route drops every cookie, which breaks logins and forms");
    if (!route.ttl) warn(config, value, "`ttl_mode: force` has no `ttl` to force");
  }
  for (const std::string& name : those_not_in(inherited.ignored_headers, route.ignored_headers)) {
    if (name == "*" || http::iequals(name, "X-*"))
      warn(config, value, "headers.ignore has ", name,
           ": if any such header tells people apart, they share a personal page");
  }
  for (const std::string& name : those_not_in(inherited.ignored_vary, route.ignored_vary)) {
    if (!policy::lists_header(impersonal_headers, name)) {
      warn(config, value, "headers.ignore_vary has ", name,
           ": if that tells people apart, they share a personal page");
    }
  }
  for (const auto& [name, field] : route.request_rules.set) {
    if (is_set_anew(route.request_rules, inherited.request_rules, name) &&
        (name == "cookie" || policy::lists_header(route.credential_headers, name))) {
      warn(config, value, "headers.request sets ", field.first,
           ", so everyone shares the personal pages that it opens");
    }
  }
  warn_of_response_rules(value, route.response_rules, inherited.response_rules, config);
  for (const std::string& name :
       those_not_in(inherited.session_cookies.value_or(Names()), route.session_cookies.value_or(Names()))) {
    if (name.ends_with(".*"))
      warn(config, value, "in cookies.session, the dot of ", escaped(name),
           " is only a dot; `*` alone is the wildcard");
  }
}

void warn_of_overrides(const Value& value, const Route& route, const Route& preset, Config& config) {
  if (!route.cache || route.redirect) return;
  if (!preset.cache)
    return warn(config, value, "caches the preset's route ", preset.name, ", which has personal pages");
  Names lost;
  const auto compare = [&](const Names& own, const Names& of_preset) {
    std::ranges::move(those_not_in(own, of_preset), std::back_inserter(lost));
  };
  compare(route.bypass_cookies, preset.bypass_cookies);
  if (route.session_cookies && route.ttl_mode != policy::TtlMode::force)
    compare(*route.session_cookies, preset.session_cookies.value_or(Names()));
  compare(route.bypass_parameters, preset.bypass_parameters);
  for (const policy::HeaderPattern& pattern : preset.bypass_headers) {
    if (std::ranges::count(route.bypass_headers, pattern) == 0) lost.push_back(pattern.name);
  }
  for (const std::string& name : preset.key_headers) {
    const bool guards =
        http::iequals(name, "Cookie") || policy::lists_header(preset.credential_headers, name);
    if (guards && !policy::lists_header(route.key_headers, name)) lost.push_back(name + " in headers.key");
  }
  if (route.ttl && !preset.ttl && std::ranges::any_of(route.match.paths, is_catch_all)) {
    warn(config, value,
         "the preset has no `ttl` here, since one also caches personal pages and APIs that send no cache "
         "headers; use `max_ttl`, or a route for the pages that you mean");
  }
  if (!lost.empty())
    warn(config, value, "replaces a list of the preset's and leaves out ", lost.front(),
         ", which marks personal pages");
}

void warn_of_match(const Value& value, const policy::Match& match, Config& config) {
  for (const std::string& path : match.paths) {
    if (path.ends_with("/.*") || http::contains_any(path, {"/:", "]+", "*.(", "*.["}))
      warn(config, value, "only `*` is special in ", escaped(path), "; for all below /api/, write /api/*");
    if (const Route* shadowing = find_shadowing_route(match, path, config.routes)) {
      warn(config, value, "is never used", match.paths.size() > 1 ? " for " + escaped(path) : "",
           ": the earlier route ", shadowing->name, " matches first");
    }
  }
}

}  // namespace herdless::config
