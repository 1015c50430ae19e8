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
       "[Built-in settings for an app](presets.md), beneath whatever this file writes"},
      {"mode", choice(draft_.mode, {"cache", "observe"}), "cache",
       "`observe` passes everything on, and [measures what caching would do](advice.md)"},
      {"workers", count(draft_.workers, 1, 1024, "auto"), "auto",
       "Threads; `auto` is one for each processor that the process may use, within its cgroup's quota"},
      {"trusted_proxies", networks(draft_.trusted_proxies), "[]",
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
       route_settings.then([this](const Value& v) { finish_defaults(v); }),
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
      {"url", url, unset("http://example.com/"), "One page. An item may also be the URL alone."},
      {"sitemap", url, unset("http://example.com/sitemap.xml"),
       "In place of `url`, the pages of a sitemap or a sitemap index. It may be XML, text, RSS or Atom, "
       "plain or gzipped. URLs of other sites are left out."},
      {"every", duration(warm_.every, 100ms), unset("1h"),
       "Fetch this often. Without it, a page is fetched `min(2 * delta + 1s, lifetime / 2)` before it "
       "expires, and a sitemap is read every hour."},
  };
  return list_of(section(keys, "url").then([this](const Value& v) {
    warm_.is_sitemap = v.member("sitemap").has_value();
    if (v.is_mapping() && v.member("url").has_value() == warm_.is_sitemap)
      v.fail("needs either a `url` or a `sitemap`");
    draft_.warm.push_back(std::exchange(warm_, {}));
  }));
}

}  // namespace herdless::config
