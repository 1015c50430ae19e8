#include "admin/advice.hpp"

#include "advice/yaml_editor.hpp"
#include "http/text/text.hpp"
#include "http/url/url.hpp"

namespace herdless::admin {
namespace {

using policy::Reason;

using advice::as_a_pattern;
using advice::yaml_list;
using advice::yaml_text;

std::string start_of_route(const policy::Match& match) {
  const auto one_or_list = [](const policy::Names& names) {
    return names.size() == 1 ? yaml_text(names.front()) : yaml_list(names);
  };
  std::string yaml = concat("routes:\n  - path: ", one_or_list(policy::spelled_paths(match.paths)), "\n    ");
  if (match.hosts != policy::Match().hosts) append(yaml, "host: ", one_or_list(match.hosts), "\n    ");
  if (match.scheme != policy::Scheme::any)
    append(yaml, "scheme: ", match.scheme == policy::Scheme::https ? "https" : "http", "\n    ");
  return yaml;
}

// Returns the YAML that ignores a cookie. It is empty for a name that the loader would misread, or that the
// app surely reads.
std::string ignoring(const std::string& cookie, const std::string& place) {
  if (!http::is_token(cookie) || cookie.find_first_of("*$") != std::string::npos ||
      policy::is_like_session(cookie))
    return "";
  return concat(place, "cookies: {ignore_also: ", yaml_list({cookie}), '}');
}

Advice advise_on_cookie(const std::string& name, const policy::Route& route, const std::string& place) {
  if (policy::matches_any(route.bypass_cookies, name)) return {"The cookie is in cookies.bypass."};
  if (route.session_cookies)
    return {
        "This is a session cookie, so these pages are personal. The app can share one by saying `public`."};
  return {"Every cookie that herdless does not know counts as a login.", ignoring(name, place),
          "if the cookie changes the page: its owner would get a stranger's."};
}

// Returns a route that forces only this page, on this host, and keeps its present origin.
std::string forcing_route(std::string_view example, const proxy::Site& site, const policy::Route& route) {
  const auto url = http::parse_url(example);
  if (!url || example.size() >= observe::longest_example) return "";
  std::string yaml =
      concat("routes:  # above any that match\n  - path: ", yaml_text(as_a_pattern(url->target)),
             "\n    host: ", yaml_text(http::host_of(url->authority)));
  if (site.targets[route.index].origin != site.targets.back().origin) {
    policy::Names urls;
    for (const origin::Endpoint& replica : site.targets[route.index].settings.replicas)
      urls.push_back(replica.url);
    append(yaml, "\n    origin: {url: ", yaml_list(urls), '}');
  }
  yaml.append("\n    ttl: 30s\n    ttl_mode: force");
  if (route.bypass_parameters != site.routes.back().bypass_parameters)
    append(yaml, "\n    query: {bypass: ", yaml_list(route.bypass_parameters), '}');
  if (&route != &site.routes.back())
    append(yaml, "\n    # and the other keys of route ", yaml_text(route.name));
  return yaml;
}

std::string longer_than(Duration present, Duration at_least) {
  return concat(std::max(2 * present, at_least) / 1s, 's');
}

std::string in_mebibytes(size_t bytes) {
  return concat(std::max<size_t>(bytes >> 20U, 1), "MiB");
}

}  // namespace

Advice advise(const observe::CauseCount& cause, const proxy::Site& site, const policy::Route& route,
              const cache::Settings& cache) {
  const bool is_default_route = &route == &site.routes.back();
  const std::string place = is_default_route ? "defaults:\n  " : start_of_route(route.match);
  const std::string_view next_line = is_default_route ? "\n  " : "\n    ";
  // A route cannot match on the query, so it would force more than this page.
  const std::string forced = cause.has_query ? "" : forcing_route(cause.example, site, route);
  const std::string personal =
      forced.empty()
          ? ""
          : "if the page is personal or has a form: everyone would get a stranger's copy, and no cookie.";
  switch (cause.reason) {
    case Reason::cookie: return advise_on_cookie(cause.culprit, route, place);
    case Reason::unknown_header: {
      const std::string line = policy::line_to_ignore(cause.culprit);
      if (line.empty())
        return {
            "This header may hold a secret, so each of its values gets a copy of its own. If it names a "
            "person, add it to headers.credentials."};
      return {"herdless does not know this header, so each of its values gets a copy of its own.",
              place + line,
              "if the app tells people apart by this header: they would share a personal page."};
    }
    case Reason::shows_address:
      return {
          "The page shows the visitor's address. Loading that part with a script would let it be shared."};
    case Reason::header: return {"The header is in headers.bypass."};
    case Reason::credentials:
      return {"The request names a person. The app can share the page by saying `public`.", forced, personal};
    case Reason::private_response:
    case Reason::no_store:
    case Reason::no_cache:
    case Reason::zero_lifetime:
      return {"The app says not to cache this. Changing the app is the safe way.", forced, personal};
    case Reason::set_cookie:
      return {"The app sets a cookie with this page. Setting it only where it is needed is the safe way.",
              ignoring(cause.culprit, place),
              "if the cookie is a login, or a form needs it: only the visitor who caused the render would "
              "get it."};
    case Reason::no_lifetime:
      return {"Neither the app nor the route says how long this page is fresh.",
              concat(place, "ttl: 30s", next_line, "ttl_mode: fallback"),
              "if the app treats some public addresses, languages or browsers specially."};
    case Reason::route:
      return {"The route has caching off.",
              concat(place, "cache: true",
                     route.ttl ? "" : concat(next_line, "ttl: 30s", next_line, "ttl_mode: fallback")),
              "if it is off because these pages are personal."};
    case Reason::query: {
      policy::Names kept = route.bypass_parameters;
      std::erase_if(kept,
                    [&](const std::string& pattern) { return http::glob_matches(pattern, cause.culprit); });
      return {"The parameter is in query.bypass.", place + "query: {bypass: " + yaml_list(kept) + '}',
              "if it marks a preview or a one-time link."};
    }
    case Reason::too_large:
      return {"The body is larger than cache.max_object.",
              concat("cache:\n  max_object: ", in_mebibytes(4 * cache.max_object), "\n  max_memory: ",
                     in_mebibytes(std::max(cache.max_memory, 16 * cache.max_object) + (1U << 20U) - 1))};
    case Reason::memory:
      return {"Transfers under way, most often to slow readers, have used up their share of the memory.",
              "cache:\n  max_memory: " + in_mebibytes(4 * cache.max_memory)};
    case Reason::busy: return {"Clients are turned away while a page renders.", place + "on_busy: wait"};
    case Reason::wait_timeout:
      return {"The render, with its time in the queue, outlasts wait_timeout.",
              place + "wait_timeout: " + longer_than(route.wait_timeout, 1min)};
    case Reason::queue_full:
      return {
          "More is asked of the origin than it can render. /stats names the greediest clients and families.",
          "origin:\n  max_concurrency: auto"};
    case Reason::origin_error:
    case Reason::origin_down:
    case Reason::backoff:
      return {"The origin is failing. An old copy can stand in for longer.",
              place + "stale_if_error: " + longer_than(route.stale_if_error.value_or(0s), 1h)};
    case Reason::status:
      return {"A route's ttl does not cover this status. The app can give it a `max-age`."};
    case Reason::vary:
    case Reason::variants: return {"The page varies on too much. Narrow the app's Vary header."};
    case Reason::self_redirect:
      return {"The page redirects to itself. Behind a load balancer that ends TLS, set trusted_proxies."};
    case Reason::untouched:
      return {
          "Pages like it may be personal, so the request was passed on as it came. The next one is stored."};
    case Reason::redirect: return {"The route redirects them, and the app is not asked."};
    case Reason::purge: return {"These are purges from the app, which herdless has carried out."};
    case Reason::purge_refused:
      return {"Purges were refused. If they are the app's, its pages stay stale: the log says why."};
    case Reason::observing:
      return {"herdless is only observing. The advice has a file that turns caching on."};
    case Reason::acme: return {"These are challenges for a certificate, which herdless has answered."};
    case Reason::esi: return {"A page could not be put together from its fragments. The log says why."};
    case Reason::client_left: return {"The client hung up while it waited."};
    default: return {"Such requests are never cached."};
  }
}

}  // namespace herdless::admin
