// Every setting is declared here, and only here: name, type with its range, default, help and, for a route's,
// whether it affects sharing. After a change, run scripts/reference.
#include "config/settings/table.hpp"

#include "config/checks/checks.hpp"
#include "config/checks/site_rules.hpp"
#include "config/checks/warnings.hpp"
#include "config/describe/digest.hpp"
#include "config/presets/presets.hpp"
#include "config/settings/built_in_lists.hpp"
#include "config/settings/readers.hpp"
#include "config/settings/types.hpp"
#include "config/settings/units.hpp"

namespace herdless::config {
namespace {

constexpr size_t kib = 1024;

Setting repeated(Setting setting) {
  setting.is_repeat = true;
  return setting;
}

// For the few that release 0.1.0 spelled in a way of their own in the digest.
Type spelled(Type type, std::function<std::string()> canonical) {
  type.canonical = std::move(canonical);
  return type;
}

}  // namespace

Table::Table() {
  route_settings = route_section();
  purge_keys_ = purge_section();
  root = section({
      {"preset", preset_name(), unset("wordpress"),
       "[Built-in settings for an app](presets.md), beneath whatever this file writes"},
      {"mode", choice(draft_.mode, {"cache", "observe"}), "cache",
       "`observe` passes everything on, and [measures what caching would do](advice.md)"},
      {"workers", count(draft_.workers, 1, 1024, "auto"), "auto",
       "Threads; `auto` is one for each processor that the process may use, within its cgroup's quota"},
      {"trusted_proxies",
       list_of(scalar([this](const Value& v) { draft_.trusted_proxies.push_back(read_network(v)); })), "[]",
       "Networks whose forwarding headers are believed, such as `10.0.0.0/8`. Anyone else's are dropped."},
      {"acme_challenges", text(draft_.acme_challenges), unset("/var/lib/herdless-acme"),
       "The web root of [certbot or lego](https.md). With it, a listener may start before its certificate "
       "exists."},
      {"listen", listeners(), "127.0.0.1:8080",
       "Where clients connect: an address or a list. An IPv6 address takes only IPv6."},
      {"purge", purge_keys_, unset("127.0.0.1"), "PURGE, BAN and their kin on the public port"},
      {"origin", origin_section(), {}, "The app; `origin: URL` is short for `origin: {url: URL}`"},
      {"cache", cache_section(), {}, "Memory and the disk"},
      {"limits", limits_section(), {}, "Sizes, counts and timeouts"},
      {"admin", admin_section(), {}, "The API and the dashboard"},
      {"fleet", fleet_section(), unset("redis://127.0.0.1:6379"), "One cache for many nodes"},
      {"log", log_section(), {}, "The access log"},
      {"defaults",
       route_settings.then([this](const Value& v) { settle_defaults(v); }),
       {},
       "Inherited by every route, and used where none matches"},
      {"routes", route_list(), unset("[{path: /account/*, cache: false}]"),
       "A list in which the first match wins, each item with any key of `defaults`"},
      {"warm", warm_list(), unset("[http://example.com/]"), "A list of pages to keep fresh"},
  });
  apply_defaults(root);
}

Type Table::preset_name() {
  std::vector<std::string_view> apps;
  for (const auto& [name, text] : presets()) apps.push_back(name);
  return {.read = [this, apps](const Value& v) { draft_.preset = apps[v.choice(apps)], take_preset(); },
          .choices = apps};
}

Type Table::purge_section() {
  proxy::PurgeSettings& purge = draft_.purge;
  const Type networks = list_of(scalar([&purge](const Value& v) { purge.allow.push_back(read_network(v)); }));
  return section(
             {
                 {"allow", networks.before([&purge] { purge.allow.clear(); }), unset("[127.0.0.1]"),
                  "The networks from which [apps may purge](purging.md). Without the section `purge`, such "
                  "requests go to the origin."},
                 {"token", text(purge.token, read_token), unset("${PURGE_TOKEN}"),
                  "Lets a purge in from anywhere, as `X-Purge-Token`"},
                 {"soft", flag(purge.soft), "false",
                  "`true` serves the pages that apps purge while they refresh"},
             },
             "allow")
      .then([&purge](const Value& v) { settle_purge(v, purge); });
}

Type Table::listeners() {
  const Type identity =
      section({
                  {"cert", text(identity_.cert), required("cert.pem"),
                   "A PEM file with the certificate and its chain"},
                  {"key", text(identity_.key), required("key.pem"), "A PEM file with its key, unencrypted"},
              })
          .then([this](const Value& v) {
            listen_.certificates.push_back(load_certificate(v, identity_, !draft_.acme_challenges.empty()));
            listen_.identities.push_back(std::exchange(identity_, {}));
          });
  const Type certificates = list_of(identity).then([this](const Value& v) {
    if (!listen_.has_tls()) v.fail("needs a certificate");
    listen_.http2 = true;
  });
  const Type listener =
      section(
          {
              {"address",
               scalar([this](const Value& v) { address_ = read_address(v); },
                      [this] { return address_ ? std::optional(address_->text()) : std::nullopt; }),
               required("127.0.0.1:8443"), "The long form of an item"},
              {"tls", certificates, unset("{cert: cert.pem, key: key.pem}"),
               "Makes it TLS 1.2 and 1.3. With a list, a client gets the first that matches its SNI name, or "
               "else the very first. Changed files are picked up by themselves."},
              {"http2", flag(listen_.http2), unset("true", "`true` with `tls`"),
               "Offers HTTP/2 beside HTTP/1.1: by ALPN with TLS, and by prior knowledge without"},
              {"proxy_protocol", flag(listen_.proxy_protocol), "false",
               "`true` takes only connections from `trusted_proxies` that begin with a PROXY header, version "
               "1 or 2"},
          },
          "address")
          .then([this](const Value& v) {
            listen_.address = std::exchange(address_, {}).value();
            check_listener(v, listen_, draft_);
            draft_.listen.push_back(std::exchange(listen_, {}));
          });
  return list_of(listener, 64).before([this] { draft_.listen.clear(); }).then([this](const Value& v) {
    if (draft_.listen.empty()) v.fail("needs at least one address");
  });
}

Type Table::origin_section() {
  Type replicas =
      scalar([this](const Value& v) { origin_.replicas = read_replicas(v); },
             [this] {
               return origin_.replicas.empty() ? std::nullopt : std::optional(origin_.replicas.front().url);
             });
  replicas.is_list = true;
  return section(
      {
          {"url", replicas, required("http://127.0.0.1:3000"),
           "`http://host:port`, `https://host:port` or `unix:/path`, or a list of replicas. A name is looked "
           "up every 5 s, and need not resolve at start."},
          {"max_concurrency", count(origin_.max_concurrency, 1, 1'000'000, "auto"), "64",
           "[Requests at the origin at once](how-it-works.md#many-pages-at-once), over all replicas, routes "
           "and workers"},
          {"max_queue", count(origin_.max_queue, 0, 10'000'000), "10000",
           "Requests that may wait for a slot. Past it, the greediest get a stale copy or 503."},
          {"connect_timeout", duration(origin_.connect_timeout, 1ms), "2s",
           "For all of the name's addresses together"},
          {"response_timeout", duration(origin_.response_timeout, 1ms), "60s",
           "For the head, and for each silence in the body. A body still coming after this long is relayed "
           "and not stored."},
          {"idle_timeout", duration(origin_.idle_timeout), "4s",
           "How long an unused connection is kept; `0` keeps none. The default is under the 5 s after which "
           "Node and Apache close."},
          {"reuse", choice(origin_.reuse, {"safe", "always"}), "safe",
           "`always` also [reuses connections](limits.md#framing) for writes and their bodies"},
          {"ca_file", text(origin_.ca_file, read_ca_file), unset("ca.pem", "the system's"),
           "The authorities that an `https://` origin is checked against. They may be intermediates."},
          {"tls_name", text(origin_.tls_name, read_host_name), unset("app.example.com", "the host in `url`"),
           "The name that an `https://` origin is asked for by SNI, and must prove"},
          {"verify", flag(origin_.verify), "true", "`false` accepts any certificate"},
      },
      "url");
}

Type Table::cache_section() {
  return section({
                     {"max_memory", size(draft_.cache.max_memory, 64 * kib), "256MiB",
                      "Keys, heads, indexes, markers, the purge log, bodies being filled and evicted bodies "
                      "still being sent"},
                     {"max_object", size(draft_.cache.max_object, 1), "16MiB",
                      "A larger body is relayed, or [kept in slices](disk.md#large-files) on disk. It may be "
                      "up to `max_memory`, and the "
                      "default is at most half of that."},
                     {"disk", disk_section(), unset("/var/cache/herdless", "off"),
                      "A [tier on disk](disk.md), for what memory cannot hold and for restarts"},
                     {"snapshot",
                      scalar([this](const Value& v) { draft_.disk.snapshot = read_snapshot_path(v); }), "off",
                      "A file that [keeps memory's pages across restarts](disk.md#only-for-restarts), where "
                      "there is no `disk`"},
                     {"snapshot_interval", duration(draft_.disk.interval, 10ms), "30s",
                      "How often the snapshot is brought up to date, and the disk with pages that change "
                      "more often than this"},
                 })
      .then([this](const Value& v) { settle_cache(v, draft_.cache), warn_of_disk(v, draft_); });
}

Type Table::disk_section() {
  return section(
             {
                 {"path", text(draft_.disk.path, read_folder_name), unset("/var/cache/herdless", "required"),
                  "A folder, which is made if its parent exists"},
                 {"max_size", size(draft_.disk.max_size, kib * kib, 2 * kib * kib * kib * kib), "10GiB",
                  "Of all its files together"},
             },
             "path")
      .then([](const Value& v) {
        if (v.is_mapping() && !v.member("path")) v.fail("needs a value for `path`");
      });
}

Type Table::limits_section() {
  net::Limits& limits = draft_.limits;
  constexpr size_t most = 16 * kib * kib;
  return section({
      {"max_target", size(limits.max_target, 16, most), "16KiB", "Of a request: 414"},
      {"max_request_head", size(limits.max_request_head, 256, most), "64KiB", "From a client: 431"},
      {"max_response_head", size(limits.max_response_head, 256, most), "256KiB", "From the origin: 502"},
      {"max_fields", count(limits.max_fields, 4, 10'000), "500",
       "In one head: 431, or 502 if it is the origin's"},
      {"max_chunk_line", size(limits.max_chunk_line, 16, most), "4KiB",
       "In a body: 400, or 502 if it is the origin's"},
      {"max_trailers", size(limits.max_trailers, 16, most), "16KiB",
       "After a body: 431, or 502 if it is the origin's"},
      {"max_request_body", size(limits.max_request_body, 0), "64GiB", "Of an upload: 413"},
      {"max_variants", count(draft_.cache.max_variants, 1, 1000), "64",
       "For one URL: the oldest copy goes, and further fetches are not shared. Copies for one value of an "
       "unknown header, one password or one address go first, and those not yet reused may be a quarter."},
      {"max_waiters", count(draft_.cache.max_waiters, 1, 10'000'000), "50000",
       "For one flight: a stale copy, or 503"},
      {"max_connections", count(limits.max_connections, 1, 10'000'000), "100000", "From clients: 503"},
      {"max_streams", count(limits.max_streams, 1, 10'000), "256",
       "On one HTTP/2 connection at once: the client is told, and further ones are refused"},
      {"head_timeout", duration(limits.head_timeout, 1ms), "10s",
       "To send a head: 408. A connection that sends nothing is closed."},
      {"body_timeout", duration(limits.body_timeout, 1ms), "60s", "Silence in an upload: 408"},
      {"send_timeout", duration(limits.send_timeout, 1ms), "60s", "Reading nothing of a reply: closed"},
      {"idle_timeout", duration(limits.idle_timeout, 1ms), "75s",
       "Between requests: closed, without a log line"},
      {"stream_timeout", duration(limits.stream_timeout, 1ms), "1h",
       "Silence in an event stream or WebSocket: closed"},
      {"max_esi_depth", count(limits.max_esi_depth, 1, 20), "5",
       "Of fragments within fragments: the include fails"},
      {"max_esi_includes", count(limits.max_esi_includes, 1, 10'000), "1000",
       "In one page, at all depths together: the include fails"},
      {"max_esi_bytes", size(limits.max_esi_bytes, kib, kib * kib * kib), "16MiB",
       "Of one page with its fragments: the include fails, or 502"},
      {"drain_delay", duration(limits.drain_delay), "0s",
       "How long it goes on serving after SIGTERM, while `/readyz` says 503"},
      {"drain_timeout", duration(limits.drain_timeout), "30s", "At shutdown: closed"},
  });
}

Type Table::admin_section() {
  AdminSettings& admin = draft_.admin;
  return section({
                     {"listen", scalar([&admin](const Value& v) {
                        admin.listen = v.is_off() ? std::nullopt : std::optional(read_address(v));
                      }),
                      "127.0.0.1:9901",
                      "An address, or `off`. If this is not written and the port is taken, herdless warns "
                      "and runs without it."},
                     {"token", text(admin.token, read_token), unset("${HERDLESS_TOKEN}"),
                      "Required unless the address is loopback"},
                 })
      .then([&admin](const Value& v) { settle_admin(v, admin); });
}

Type Table::fleet_section() {
  fleet::Settings& fleet = draft_.fleet;
  return section(
             {
                 {"url",
                  scalar([&fleet](const Value& v) { fleet.server = read_redis_url(v); },
                         [&fleet] { return fleet.server ? std::optional(fleet.server->url) : std::nullopt; }),
                  required("redis://127.0.0.1:6379"),
                  "`redis://[[user]:password@]host[:port][/database]`, `redis+sentinel://host,host/master` "
                  "or "
                  "`redis+cluster://host,host`, with `rediss` for TLS. See [the fleet](fleet.md)."},
                 {"max_concurrency", count(fleet.max_concurrency, 1, 1'000'000, "off"), "off",
                  "[Requests at each origin at once](fleet.md#one-limit-for-the-origin), from all nodes "
                  "together"},
                 {"prefix", text(fleet.prefix, read_key_prefix), "\"herdless:\"",
                  "Of every key and channel, so that sites can share a server"},
                 {"timeout", duration(fleet.timeout, 1ms), "100ms",
                  "For a reply, plus 50 ms for each megabyte. Past it the node goes on alone."},
                 {"lease", duration(fleet.lease, 100ms), "3s",
                  "The life of a lock on a page. Its holder renews it every third of that."},
                 {"ca_file", text(fleet.ca_file, read_ca_file), unset("ca.pem", "the system's"),
                  "The authorities that `rediss://` trusts"},
                 {"tls_name", text(fleet.tls_name, read_host_name),
                  unset("cache.example.com", "each server's host"),
                  "The name that every `rediss://` server must prove, for a cluster that announces addresses "
                  "but has a certificate for a name"},
                 {"cert", text(fleet.identity.cert), unset("cert.pem"),
                  "A PEM file with the certificate that `rediss://` shows, for a server with "
                  "`tls-auth-clients`"},
                 {"key", text(fleet.identity.key), unset("key.pem"), "A PEM file with its key"},
             },
             "url")
      .then([&fleet](const Value& v) { check_fleet(v, fleet); });
}

Type Table::log_section() {
  return section({
      {"access", scalar([this](const Value& v) { draft_.log.access = read_log_target(v); }), "stdout",
       "`off`, `stdout` or a file"},
      {"format", choice(draft_.log.format, {"json", "combined"}), "json", "Of each line"},
  });
}

// The order of those that are affected_in_0_1 is part of the stored digest.
Type Table::route_section() {
  using enum Sharing;
  const auto window = [](Duration built_in) {
    return format_duration(built_in) + " (unless the origin says otherwise)";
  };
  const auto ignored_cookies = [this] {
    return in_canonical_order(ignored_cookies_for_digest(route.ignored_cookies.names()));
  };
  const Type query = section({
      {"ignore", names(route.ignored_parameters), bracketed(default_ignored_parameters()),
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
      {"credentials", credential_headers(route), bracketed(default_credential_headers()),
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
      {"ignore", spelled(names(route.ignored_cookies), ignored_cookies),
       bracketed(policy::third_party_cookies()),
       "Cookies that do not change a page. They are no credentials, and are left out of shared fetches. The "
       "default has those of the common analytics, consent managers, "
       "load balancers and bot screens.",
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
      {"cache", spelled(flag(route.cache), [this] { return route.cache ? "c" : "-"; }), "true",
       "`false` passes everything on", affected_in_0_1},
      {"ttl", or_off(duration(route.ttl), route.ttl), unset("30s"),
       "The lifetime of 200, 203, 204, 301, 308, 404 and 410. With none, only the origin's headers make a "
       "page cacheable.",
       unaffected},
      {"ttl_mode",
       spelled(choice(route.ttl_mode, {"override", "fallback", "force"}),
               [this] { return route.ttl_mode == policy::TtlMode::force ? "f" : "-"; }),
       "override", "How `ttl` meets the origin's headers", affected_in_0_1},
      {"not_found_ttl", duration(route.not_found_ttl), "10s", "Upper bound on `ttl` for 404 and 410",
       unaffected},
      {"heuristic", flag(route.heuristic), "false",
       "Where nothing gives a lifetime, a tenth of the time since `Last-Modified`, up to a day", unaffected},
      {"beta", or_auto(number(route.beta, 0, 1000), route.beta, policy::Route::auto_beta), "1",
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
      {"compress", spelled(flag(route.compress), [this] { return route.compress ? "z" : "-"; }), "true",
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
       "on "
       "every HTML page too",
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
  item.read = [this](const Value& v) { take_route(v); };
  return list_of(item).before([this] { begin_routes(); });
}

Type Table::warm_list() {
  const Type url = scalar([this](const Value& v) { warm_.url = read_public_url(v); });
  return list_of(
      section(
          {
              {"url", url, unset("http://example.com/"), "One page. An item may also be the URL alone."},
              {"sitemap", url, unset("http://example.com/sitemap.xml"),
               "In place of `url`, the pages of a sitemap or a sitemap index. It may be XML, text, RSS or "
               "Atom, plain or gzipped. URLs of other sites are left out."},
              {"every", duration(warm_.every, 100ms), unset("1h"),
               "Fetch this often. Without it, a page is fetched `min(2 * delta + 1s, lifetime / 2)` before "
               "it expires, and a sitemap is read every hour."},
          },
          "url")
          .then([this](const Value& v) {
            warm_.is_sitemap = v.member("sitemap").has_value();
            if (v.is_mapping() && v.member("url").has_value() == warm_.is_sitemap)
              v.fail("needs either a `url` or a `sitemap`");
            draft_.warm.push_back(std::exchange(warm_, {}));
          }));
}

}  // namespace herdless::config
