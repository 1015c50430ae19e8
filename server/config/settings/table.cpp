// The table declares every setting exactly once: its name, type, range, default and help. This file has the
// top level, and the *_settings.cpp files have the sections. After a change, run scripts/reference.

#include "config/settings/table.hpp"

#include "config/presets/presets.hpp"
#include "config/settings/types.hpp"

namespace herdless::config {

Table::Table() {
  route_settings = route_section();
  purge_keys_ = purge_section();
  root = section({
      {"preset", preset_name(), unset("wordpress"),
       "Loads the [built-in settings for an app](presets.md). Your own settings apply on top of them."},
      {"mode", choice(draft_.mode, {"cache", "observe"}), "cache",
       "With `observe`, herdless sends every request to the origin and [measures what caching would "
       "do](advice.md)."},
      {"workers", count(draft_.workers, 1, 1024, "auto"), "auto",
       "The number of worker threads. `auto` starts one for each processor that herdless may use, within its "
       "cgroup's CPU quota."},
      {"trusted_proxies", networks(draft_.trusted_proxies), "[]",
       "The addresses or networks of the proxies in front of herdless, such as `10.0.0.0/8`. herdless trusts "
       "forwarding headers such as `X-Forwarded-For` from them, and drops those that anyone else sends."},
      {"acme_challenges", text(draft_.acme_challenges), unset("/var/lib/herdless-acme"),
       "The web root from which herdless serves the challenges of [certbot or lego](https.md). When it is "
       "set, a TLS listener can start before its certificate exists."},
      {"listen", listeners(), "127.0.0.1:8080",
       "The address on which herdless accepts clients, or a list of them. An IPv6 address accepts only IPv6 "
       "connections."},
      {"purge", purge_keys_, unset("127.0.0.1"),
       "Lets apps send purge requests, such as PURGE and BAN, to the public port."},
      {"origin",
       origin_section(),
       {},
       "The app behind herdless. `origin: URL` is short for `origin: {url: URL}`."},
      {"cache", cache_section(), {}, "Where herdless stores responses, and how much space they may take."},
      {"limits", limits_section(), {}, "The limits on sizes, counts and waiting times."},
      {"admin", admin_section(), {}, "The admin API and the dashboard."},
      {"fleet", fleet_section(), unset("redis://127.0.0.1:6379"),
       "Lets several herdless nodes share one cache through Redis."},
      {"log", log_section(), {}, "The access log."},
      {"defaults",
       route_settings.then([this](const Value& v) { finish_defaults(v); }),
       {},
       "The settings that every route inherits. They also apply when no route matches."},
      {"routes", route_list(), unset("[{path: /account/*, cache: false}]"),
       "A list of routes, of which a request uses the first that matches. A route can have any key of "
       "`defaults`."},
      {"warm", warm_list(), unset("[http://example.com/]"),
       "A list of pages that herdless keeps fresh even when nobody visits them."},
  });
  apply_defaults(root);
}

Type Table::preset_name() {
  std::vector<std::string_view> apps;
  for (const auto& [name, text] : presets()) apps.push_back(name);
  return {.read = [this, apps](const Value& v) { draft_.preset = apps[v.choice(apps)], read_preset(); },
          .choices = apps};
}

Type Table::warm_list() {
  const Type url = scalar([this](const Value& v) {
    const auto parse = [](std::string_view text) {
      return http::parse_url(http::escape_as_a_browser_would(text));
    };
    warm_.url = v.parsed(parse, "the full public URL, such as http://example.com/");
  });
  const Keys keys{
      {"url", url, unset("http://example.com/"),
       "The full public URL of one page. You can also write the URL alone as the list item."},
      {"sitemap", url, unset("http://example.com/sitemap.xml"),
       "The URL of a sitemap or sitemap index whose pages herdless warms. Use it instead of `url`. It may be "
       "XML, text, RSS or Atom, plain or gzipped. herdless skips URLs of other sites."},
      {"every", duration(warm_.every, 100ms), unset("1h"),
       "How often herdless fetches these pages. If it is not set, herdless reads a sitemap every hour, and "
       "fetches each page shortly before it expires. It starts early by twice the page's render time plus 1 "
       "s, but at most by half its lifetime."},
  };
  return list_of(section(keys, "url").then([this](const Value& v) {
    warm_.is_sitemap = v.member("sitemap").has_value();
    if (v.is_mapping() && v.member("url").has_value() == warm_.is_sitemap)
      v.fail("needs either a `url` or a `sitemap`");
    draft_.warm.push_back(std::exchange(warm_, {}));
  }));
}

}  // namespace herdless::config
