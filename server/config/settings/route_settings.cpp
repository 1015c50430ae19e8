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
       "Parameters left out of the key and of shared fetches", affected_in_0_1},
      {"ignore_also", more_of(names(route.ignored_parameters)), unset("[ref]"), "Adds to `ignore`",
       unaffected},
      {"bypass", names(route.bypass_parameters), "[]", "Parameters whose presence bypasses the cache",
       affected_in_0_1},
      {"keep", names(route.kept_parameters), unset("[page, q]"),
       "If set, all other parameters are ignored, in place of those of `ignore`", affected},
      {"sort", flag(route.sorts_parameters), "false",
       "`true` orders parameters by name, in the key and in shared fetches", affected},
  });
  const Type request = section({
      {"remove", headers_to_remove(route.request_rules, Side::request), "[]",
       "Headers that neither the cache nor the origin sees", affected},
      {"set", headers_to_set(route.request_rules, Side::request), "{}",
       "Headers that the origin gets in place of the client's. A route's are added to those of `defaults`.",
       affected},
  });
  const Type response = section({
      {"remove", headers_to_remove(route.response_rules, Side::response), "[]",
       "Headers that no client gets. The cache still follows them.", unaffected},
      {"set", headers_to_set(route.response_rules, Side::response), "{}",
       "Headers of every response, in place of the origin's. A route's are added to those of `defaults`.",
       unaffected},
  });
  const Type headers = section({
      {"credentials", credential_headers(route), built_in_credentials,
       "Headers that identify a person. What you write adds to these, and a route's add to those of "
       "`defaults`.",
       affected_in_0_1},
      {"ignore", names(route.ignored_headers), "[]",
       "Request headers that do not change a page, beside the [built-in "
       "ones](sharing.md#apps-that-send-no-cache-headers)",
       affected},
      {"bypass", headers_to_bypass(route), "[]",
       "A request with one of these headers bypasses the cache, even for a public page. An item is a name, "
       "or `\"Name: pattern\"` to match only some values. The item `credentials` stands for every header in "
       "`headers.credentials`.",
       unaffected},
      {"forward", names(route.forwarded_headers), unset("[Accept]"),
       "If set, a shared fetch sends only these and the ones in `Vary`", affected_in_0_1},
      {"key", names(route.key_headers, read_key_header), "[]",
       "Request headers that select a copy, as if the origin had named them in `Vary`", affected},
      {"ignore_vary", names(route.ignored_vary), "[]", "Names in the origin's `Vary` that select nothing",
       affected},
      {"request", request, {}, "Changes on the way to the origin"},
      {"response", response, {}, "Changes on the way to the client"},
  });
  const Type cookies = section({
      {"ignore", digested_as(names(route.ignored_cookies), ignored_cookies),
       bracketed(policy::third_party_cookies()),
       "Cookies that do not change a page. They are no credentials, and are left out of shared fetches. The "
       "default has those of the common analytics, consent managers, load balancers and bot screens.",
       affected_in_0_1},
      {"ignore_also", more_of(names(route.ignored_cookies)), unset("[theme]"), "Adds to `ignore`",
       unaffected},
      {"session", names(route.session_cookies), unset("[sessionid]"),
       "If set, even to `[]`, only these are credentials and the rest are ignored", affected_in_0_1},
      {"key", names(route.key_cookies), "[]", "Cookies that select a shared copy, such as a language",
       affected_in_0_1},
      {"bypass", names(route.bypass_cookies), "[]", "Cookies that pass a request on, even for a public page",
       affected},
      {"set_on_public", names(route.cookies_set_on_public), "[]",
       "A response that sets a cookie is normally not stored. If the cookie is listed here and the response "
       "says `public` or `s-maxage`, it is stored without the cookie. Only the client whose request reached "
       "the app gets that.",
       affected},
  });
  return section({
      repeated(
          {"origin", origin_section(), {}, "Overrides the keys that it writes of the top-level `origin`"}),
      {"cache", digested_as(flag(route.cache), [this] { return route.cache ? "c" : "-"; }), "true",
       "`false` passes everything on", affected_in_0_1},
      {"ttl", or_off(duration(route.ttl), route.ttl), unset("30s"),
       "The lifetime of 200, 203, 204, 301, 308, 404 and 410. With none, only the origin's headers make a "
       "page cacheable.",
       unaffected},
      {"ttl_mode",
       digested_as(choice(route.ttl_mode, {"override", "fallback", "force"}),
                   [this] { return route.ttl_mode == policy::TtlMode::force ? "f" : "-"; }),
       "override", "How `ttl` meets the origin's headers", affected_in_0_1},
      {"not_found_ttl", duration(route.not_found_ttl), "10s", "Upper bound on `ttl` for 404 and 410",
       unaffected},
      {"heuristic", flag(route.heuristic), "false",
       "Where nothing gives a lifetime, a tenth of the time since `Last-Modified`, up to a day", unaffected},
      {"beta", number_or_auto(route.beta, 0, 1000, policy::Route::auto_beta), "1",
       "XFetch: higher refreshes earlier, `0` never, and `auto` by each page's traffic and render time",
       unaffected},
      {"early_window", share(route.early_window), "50%",
       "The last part of a lifetime in which XFetch may act", unaffected},
      {"jitter", share(route.jitter), "10%", "Shortens each lifetime by a uniform share up to this",
       unaffected},
      {"stale_while_revalidate", duration(route.stale_while_revalidate), unset("1m", window(0s)),
       "How long an expired copy is served while it refreshes. Writing it outranks the origin's own window, "
       "and its `must-revalidate`.",
       unaffected},
      {"stale_if_error", duration(route.stale_if_error), unset("1h", window(policy::default_stale_if_error)),
       "How long an expired copy stands in for a failure or a timeout. Writing it outranks the origin in the "
       "same way.",
       unaffected},
      {"on_busy", choice(route.on_busy, {"wait", "reject", "fetch"}), "wait",
       "With a fetch under way and no usable copy: `wait`, `reject` (503 with `Retry-After`) or `fetch` (no "
       "coalescing)",
       unaffected},
      {"wait_timeout", duration(route.wait_timeout, 1ms), "60s",
       "How long a client waits for a flight's head, or in the origin's queue", unaffected},
      {"max_concurrency", count(route.max_concurrency, 1, 1'000'000, "off"), "off",
       "How many of its origin's slots this route may hold", unaffected},
      {"long_poll", flag(route.long_poll), "false",
       "`true` says that these requests wait at the origin without working. They take no slot and never "
       "queue, whatever `max_concurrency` says, and each is passed on, as with `cache: false`.",
       unaffected},
      {"on_write", choice(route.on_write, {"purge", "soft", "ignore"}), "purge",
       "What a successful POST, PUT or DELETE does to its URL, `Location` and `Content-Location`. Where the "
       "write and the page have different routes, the milder holds.",
       unaffected},
      {"revalidate", flag(route.revalidate), "true",
       "`false` refreshes without validators, for origins whose 304s are wrong", unaffected},
      {"compress", digested_as(flag(route.compress), [this] { return route.compress ? "z" : "-"; }), "true",
       "`true` fetches one unencoded copy for all clients, and [compresses it "
       "once](how-it-works.md#compression). `false` lets the origin encode, with one copy each for gzip, "
       "Brotli, both and neither.",
       affected_in_0_1},
      {"max_ttl", duration(route.max_ttl, 1ms), unset("1h"),
       "A cap on any lifetime, and on the origin's `stale-while-revalidate`. It makes nothing cacheable.",
       unaffected},
      {"browser_ttl", duration(route.browser_ttl), unset("5m"),
       "The `max-age` that clients are told of a shared page, whatever its age here", unaffected},
      {"redirect", redirect_target(route.redirect), unset("https://example.com"),
       "[Answers 301](rules.md#redirects), or 308 to a write, with the request's path and query. `https://` "
       "keeps the host too.",
       unaffected},
      {"error_page", error_page_file(route.error_page), unset("down.html"),
       "A file of up to 1 MiB for the body of herdless's own 5xx: HTML, or else `.json` or `.txt`",
       unaffected},
      {"split_mobile", flag(route.split_mobile), "false",
       "`true` keeps one copy for phones and one for the rest", affected},
      {"esi", esi_switch(route.esi), "false",
       "`true` [fills in fragments](fragments.md) where the origin's `Surrogate-Control` asks, and `always` "
       "on every HTML page too",
       affected},
      {"query", query, {}, "Parameters"},
      {"headers", headers, {}, "Headers"},
      {"cookies", cookies, {}, "Cookies"},
  });
}

Type Table::route_list() {
  std::vector<Setting> keys{
      {"path", patterns(route.match.paths, read_path), unset("/news/*", "`*`"),
       "A pattern for the decoded path, without the query, or a list. `*` also matches `/`, and `%2A` is a "
       "star."},
      {"host", patterns(route.match.hosts, read_host), unset("example.com", "`*`"),
       "A pattern for the host, or a list. Without a port it matches every port."},
      {"scheme", choice(route.match.scheme, {"any", "http", "https"}), "any", "The one that the client used"},
      {"name", text(route.name), unset("news", "host and path"), "In logs and metrics"},
  };
  for (const Setting& inherited : *route_settings.keys) keys.push_back(repeated(inherited));
  route_keys_ = section(std::move(keys));
  Type item = route_keys_;
  item.read = [this](const Value& v) { read_route(v); };
  return list_of(item).before([this] { begin_routes(); });
}

}  // namespace herdless::config
