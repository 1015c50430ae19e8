// The settings of a route. Each must say whether it affects sharing.

#include "config/describe/digest.hpp"
#include "config/settings/route_types.hpp"
#include "config/settings/table.hpp"

namespace herdless::config {
namespace {

constexpr const char* tracking_parameters =
    "[utm_*, gclid, gclsrc, gbraid, wbraid, gad_source, gad_campaignid, dclid, srsltid, fbclid, igshid, "
    "msclkid, twclid, ttclid, li_fat_id, yclid, mc_cid, mc_eid, _ga, _gl, _hsenc, _hsmi, mkt_tok, mtm_*, "
    "pk_campaign, pk_kwd]";
constexpr const char* built_in_credentials =
    "[Authorization, X-Api-Key, Api-Key, X-Auth-*, X-Access-Token, X-Session-Token, Private-Token, "
    "Remote-User, X-Remote-User, X-Forwarded-User, X-Forwarded-Email, X-Forwarded-Access-Token, "
    "X-Forwarded-Client-Cert, Cf-Access-Jwt-Assertion, X-Amzn-Oidc-*, X-Goog-Iap-Jwt-Assertion]";

Setting repeated(Setting setting) {
  setting.is_repeat = true;
  return setting;
}

// Sets how a value is written in the digest, for the few that release 0.1.0 wrote in a special way.
Type digested_as(Type type, std::function<std::string()> canonical) {
  type.canonical = std::move(canonical);
  return type;
}

}  // namespace

// The order of the settings marked affected_in_0_1 is part of the stored digest, and must not change.
Type Table::route_section() {
  using enum Sharing;
  const auto window = [](Duration built_in) {
    return format_duration(built_in) + " (unless the origin says otherwise)";
  };
  const auto ignored_cookies = [this] {
    return in_canonical_order(ignored_cookies_for_digest(route.ignored_cookies));
  };
  const Type query = section({
      {"ignore", names(route.ignored_parameters), tracking_parameters,
       "Query parameters that do not change a page. herdless leaves them out of the cache key, and does not "
       "send them in a shared fetch.",
       affected_in_0_1},
      {"ignore_also", more_of(names(route.ignored_parameters)), unset("[ref]"),
       "More query parameters to ignore, in addition to those in `query.ignore`.", unaffected},
      {"bypass", names(route.bypass_parameters), "[]",
       "A request that has one of these query parameters bypasses the cache.", affected_in_0_1},
      {"keep", names(route.kept_parameters), unset("[page, q]"),
       "If this is set, herdless ignores every query parameter that is not listed here. `query.ignore` then "
       "has no effect.",
       affected},
      {"sort", flag(route.sorts_parameters), "false",
       "With `true`, herdless sorts query parameters by name, so `?a=1&b=2` and `?b=2&a=1` share one copy. A "
       "shared fetch sends them in sorted order too.",
       affected},
  });
  const Type request = section({
      {"remove", headers_to_remove(route.request_rules, Side::request), "[]",
       "Headers that herdless removes from each request, so that neither the cache nor the origin sees them.",
       affected},
      {"set", headers_to_set(route.request_rules, Side::request), "{}",
       "Headers that herdless sets on requests to the origin, replacing any that the client sent. A route "
       "adds its own to those in `defaults`.",
       affected},
  });
  const Type response = section({
      {"remove", headers_to_remove(route.response_rules, Side::response), "[]",
       "Headers that herdless removes from responses to clients. It still obeys them when it decides what to "
       "cache.",
       unaffected},
      {"set", headers_to_set(route.response_rules, Side::response), "{}",
       "Headers that herdless sets on every response, replacing any that the origin sent. A route adds its "
       "own to those in `defaults`.",
       unaffected},
  });
  const Type headers = section({
      {"credentials", credential_headers(route), built_in_credentials,
       "Request headers that identify a person. A request with one of them gets a cached page only if the "
       "origin marked it `public` or `s-maxage`. Your list adds to the built-in one, and a route's list adds "
       "to that in `defaults`.",
       affected_in_0_1},
      {"ignore", names(route.ignored_headers), "[]",
       "Request headers that do not change a page, in addition to the built-in ones. Without this, herdless "
       "may keep [a separate copy for each value](sharing.md#apps-that-send-no-cache-headers) of a header "
       "that it does not know.",
       affected},
      {"bypass", headers_to_bypass(route), "[]",
       "A request with one of these headers bypasses the cache, even for a `public` page. Write a header's "
       "name, or `\"Name: pattern\"` to match only some values. The item `credentials` stands for every "
       "header in `headers.credentials`.",
       unaffected},
      {"forward", names(route.forwarded_headers), unset("[Accept]"),
       "If this is set, a shared fetch leaves out the request headers that are not listed here. It still "
       "sends those in `Vary`, `headers.key` and `headers.credentials`, and essential ones such as `Host`, "
       "`Cookie` and `X-Forwarded-For`.",
       affected_in_0_1},
      {"key", names(route.key_headers, read_key_header), "[]",
       "herdless keeps a separate copy for each value of these request headers, as if the origin had named "
       "them in `Vary`.",
       affected},
      {"ignore_vary", names(route.ignored_vary), "[]",
       "Header names that herdless ignores in the origin's `Vary`, so that all their values share one copy.",
       affected},
      {"request", request, {}, "Changes to the headers that the origin gets."},
      {"response", response, {}, "Changes to the headers that clients get."},
  });
  const Type cookies = section({
      {"ignore", digested_as(names(route.ignored_cookies), ignored_cookies),
       bracketed(policy::third_party_cookies()),
       "Cookies that do not change a page. They do not count as credentials, and herdless does not send them "
       "in a shared fetch. The default lists the cookies of common analytics tools, consent managers, load "
       "balancers and bot filters.",
       affected_in_0_1},
      {"ignore_also", more_of(names(route.ignored_cookies)), unset("[theme]"),
       "More cookies to ignore, in addition to those in `cookies.ignore`.", unaffected},
      {"session", names(route.session_cookies), unset("[sessionid]"),
       "The cookies that mean a visitor is signed in. If this is not set, every unknown cookie counts as a "
       "login. If it is set, even to `[]`, herdless ignores all cookies that are not listed here, in "
       "`cookies.key` or in `cookies.bypass`.",
       affected_in_0_1},
      {"key", names(route.key_cookies), "[]",
       "herdless keeps a separate copy for each value of these cookies, such as a language cookie. Visitors "
       "with the same value share that copy.",
       affected_in_0_1},
      {"bypass", names(route.bypass_cookies), "[]",
       "A request with one of these cookies bypasses the cache, even for a `public` page.", affected},
      {"set_on_public", names(route.cookies_set_on_public), "[]",
       "Cookies that a response may set and still be stored, if it says `public` or `s-maxage`. Normally "
       "herdless does not store a response that sets a cookie. The stored copy has no cookie: only the "
       "client whose request reached the origin gets it.",
       affected},
  });
  return section({
      repeated({"origin",
                origin_section(),
                {},
                "The origin for this route. It inherits the keys that you leave out from the top-level "
                "`origin`."}),
      {"cache", digested_as(flag(route.cache), [this] { return route.cache ? "c" : "-"; }), "true",
       "With `false`, herdless sends every request to the origin and stores nothing.", affected_in_0_1},
      {"ttl", or_off(duration(route.ttl), route.ttl), unset("30s"),
       "How long a cached response stays fresh. It applies to the statuses 200, 203, 204, 301, 308, 404 and "
       "410. If it is not set, herdless caches only what the origin's headers make cacheable.",
       unaffected},
      {"ttl_mode",
       digested_as(choice(route.ttl_mode, {"override", "fallback", "force"}),
                   [this] { return route.ttl_mode == policy::TtlMode::force ? "f" : "-"; }),
       "override",
       "Whether `ttl` or the origin's cache headers win. With `override`, `ttl` replaces the origin's "
       "lifetime. With `fallback`, `ttl` applies only if the origin gives none. With `force`, herdless uses "
       "`ttl` even if the origin forbids caching.",
       affected_in_0_1},
      {"not_found_ttl", duration(route.not_found_ttl), "10s",
       "For 404 and 410 responses, herdless uses this instead of `ttl` if it is shorter.", unaffected},
      {"heuristic", flag(route.heuristic), "false",
       "With `true`, herdless estimates a lifetime when neither the origin nor `ttl` gives one. It uses a "
       "tenth of the time since `Last-Modified`, up to one day.",
       unaffected},
      {"beta", number_or_auto(route.beta, 0, 1000, policy::Route::auto_beta), "1",
       "How early a cache hit may start a background refresh before the page expires. A higher number "
       "refreshes earlier, and `0` turns early refreshes off. With `auto`, herdless chooses the time from "
       "each page's traffic and render time.",
       unaffected},
      {"early_window", share(route.early_window), "50%",
       "An early refresh can start only in this last part of a page's lifetime.", unaffected},
      {"jitter", share(route.jitter), "10%",
       "herdless shortens each lifetime by a random amount up to this percentage, so that pages do not all "
       "expire together.",
       unaffected},
      {"stale_while_revalidate", duration(route.stale_while_revalidate), unset("1m", window(0s)),
       "How long after a page expires herdless may serve it while refreshing it in the background. After "
       "that, clients wait for the new page. If you set this, it overrides the origin's "
       "`stale-while-revalidate` and `must-revalidate`.",
       unaffected},
      {"stale_if_error", duration(route.stale_if_error), unset("1h", window(policy::default_stale_if_error)),
       "How long after a page expires herdless may serve it when the origin fails or times out. After that, "
       "clients get the error. If you set this, it overrides the origin's `stale-if-error` and "
       "`must-revalidate`.",
       unaffected},
      {"on_busy", choice(route.on_busy, {"wait", "reject", "fetch"}), "wait",
       "What a request does when its page is already being fetched and there is no usable copy. With `wait`, "
       "it shares that fetch. With `reject`, it gets 503 with `Retry-After`. With `fetch`, it goes to the "
       "origin itself.",
       unaffected},
      {"wait_timeout", duration(route.wait_timeout, 1ms), "60s",
       "How long a client waits in the origin's queue, or for the response headers of a shared fetch. After "
       "that it gets a stale copy, or 504 if there is none. An overloaded queue may answer 503 a little "
       "earlier.",
       unaffected},
      {"max_concurrency", count(route.max_concurrency, 1, 1'000'000, "off"), "off",
       "The maximum number of simultaneous requests from this route to its origin. Further requests wait in "
       "the queue. The origin's own `max_concurrency` still applies.",
       unaffected},
      {"long_poll", flag(route.long_poll), "false",
       "Set this to `true` for long polling, where the origin holds requests open while it is idle. These "
       "requests bypass the cache, never wait in the queue, and do not count towards any `max_concurrency`.",
       unaffected},
      {"on_write", choice(route.on_write, {"purge", "soft", "ignore"}), "purge",
       "What a successful POST, PUT or DELETE does to the cached pages at its URL, `Location` and "
       "`Content-Location`. `purge` removes them, `soft` keeps serving them until they are refreshed, and "
       "`ignore` leaves them alone. If the write and the page match different routes, the milder of the two "
       "settings applies.",
       unaffected},
      {"revalidate", flag(route.revalidate), "true",
       "With `false`, herdless refreshes a page without `If-None-Match` or `If-Modified-Since`. Use that if "
       "the origin answers 304 for pages that have changed.",
       unaffected},
      {"compress", digested_as(flag(route.compress), [this] { return route.compress ? "z" : "-"; }), "true",
       "With `true`, herdless fetches one uncompressed copy for all clients and [compresses it "
       "itself](how-it-works.md#compression). With `false`, the origin compresses. herdless then keeps "
       "separate copies for clients that accept gzip, Brotli, both or neither.",
       affected_in_0_1},
      {"max_ttl", duration(route.max_ttl, 1ms), unset("1h"),
       "The maximum lifetime of a cached response, whether it comes from `ttl` or from the origin. It also "
       "caps the origin's `stale-while-revalidate`. It does not make anything cacheable.",
       unaffected},
      {"browser_ttl", duration(route.browser_ttl), unset("5m"),
       "The `max-age` that herdless sends to clients with a shared page, however long the page has been in "
       "the cache.",
       unaffected},
      {"redirect", redirect_target(route.redirect), unset("https://example.com"),
       "herdless [redirects requests](rules.md#redirects) to this site or page with 301, or with 308 for a "
       "write such as a POST. It keeps the query, and also the path unless you give one. `https://` alone "
       "changes only the scheme.",
       unaffected},
      {"error_page", error_page_file(route.error_page), unset("down.html"),
       "A file of up to 1 MiB that herdless sends as the body of its own 5xx errors. It is sent as HTML, "
       "unless its name ends in `.json` or `.txt`.",
       unaffected},
      {"split_mobile", flag(route.split_mobile), "false",
       "With `true`, herdless keeps one copy of each page for phones and another for all other devices.",
       affected},
      {"esi", esi_switch(route.esi), "false",
       "With `true`, herdless [processes Edge Side Includes](fragments.md) in responses whose "
       "`Surrogate-Control` header asks for that. With `always`, it also processes them in every HTML page.",
       affected},
      {"query", query, {}, "How query parameters affect caching."},
      {"headers", headers, {}, "How headers affect caching, and which headers herdless changes."},
      {"cookies", cookies, {}, "How cookies affect caching."},
  });
}

Type Table::route_list() {
  std::vector<Setting> keys{
      {"path", patterns(route.match.paths, read_path), unset("/news/*", "`*`"),
       "The route matches requests whose path fits this pattern, or one in a list. herdless compares the "
       "decoded path, without the query. `*` matches any characters, including `/`. Write `%2A` for a "
       "literal `*`."},
      {"host", patterns(route.match.hosts, read_host), unset("example.com", "`*`"),
       "The route matches requests whose host fits this pattern, or one in a list. A pattern without a port "
       "matches every port."},
      {"scheme", choice(route.match.scheme, {"any", "http", "https"}), "any",
       "The route matches only requests that the client made with this scheme."},
      {"name", text(route.name), unset("news", "host and path"), "The route's name in logs and metrics."},
  };
  for (const Setting& inherited : *route_settings.keys) keys.push_back(repeated(inherited));
  route_keys_ = section(std::move(keys));
  Type item = route_keys_;
  item.read = [this](const Value& v) { read_route(v); };
  return list_of(item).before([this] { begin_routes(); });
}

}  // namespace herdless::config
