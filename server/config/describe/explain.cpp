#include "config/describe/explain.hpp"

#include "config/presets/presets.hpp"
#include "config/settings/route_types.hpp"
#include "config/settings/table.hpp"
#include "policy/request/forwarding.hpp"
#include "policy/request/request.hpp"
#include "policy/routing/redirect.hpp"

namespace herdless::config {
namespace {

void add_line(std::string& out, std::string_view name, std::string_view value) {
  constexpr size_t value_column = 25;
  append(out, name, ':', std::string(value_column - std::min(name.size(), value_column - 1), ' '), value,
         '\n');
}

// Says in words what made a request bypass the cache. It is empty where the reason's name says enough.
std::string_view why_it_bypasses(policy::Reason reason) {
  using enum policy::Reason;
  switch (reason) {
    case route: return "this route is not cached";
    case query: return "the parameter is in `query.bypass`";
    case cookie: return "the cookie is in `cookies.bypass`";
    case header: return "`headers.bypass` covers this header";
    case observing: return "`mode: observe` caches nothing";
    case ambiguous_path: return "servers read this path in different ways";
    case override_header: return "the header asks the origin for another method or URL";
    default: return {};
  }
}

std::string describe(const policy::Cause& cause) {
  return concat(name_of(cause.reason), cause.culprit.empty() ? "" : " ", cause.culprit);
}

std::string decision_on(const policy::Request& request) {
  if (request.bypass.reason == policy::Reason::redirect) {
    return "redirect to " + policy::redirect_location(*request.route, request.scheme,
                                                      request.head->fields.value("Host"),
                                                      request.head->target);
  }
  if (request.bypass) {
    const std::string_view why = why_it_bypasses(request.bypass.reason);
    return concat("bypass (", describe(request.bypass), ')', why.empty() ? "" : ", because ", why);
  }
  if (request.is_personal()) {
    return concat("bypass (", describe(request.credentials),
                  "), unless the origin says `public` or `s-maxage`");
  }
  if (!request.route->ttl) return "shared, if the origin's own headers give a lifetime";
  return request.route->ttl_mode == policy::TtlMode::force ? "shared, whatever the origin says"
                                                           : "shared, unless the origin refuses";
}

struct ShownSetting {
  std::string path;
  std::string value;
};

// Every route gives the same paths in the same order.
std::vector<ShownSetting> shown_settings_of(const policy::Route& route) {
  Table table;
  table.route = route;
  std::vector<ShownSetting> all;
  for_each_setting(table.route_settings, [&](const std::string& path, const Setting& setting) {
    const std::string& instead = setting.initial.instead;
    if (!setting.type.keys)
      all.push_back({path, setting.type.show().value_or(instead.empty() ? "not set" : instead)});
  });
  return all;
}

// Splits a value such as `[a, b]`. Any other value has no items.
policy::Names items_of_shown_list(std::string_view value) {
  policy::Names items;
  if (!value.starts_with('[') || !value.ends_with(']')) return items;
  for (std::string_view rest = value.substr(1, value.size() - 2); !rest.empty();)
    items.emplace_back(http::trim(http::take_until(rest, ',')));
  return items;
}

// A list that includes a built-in one is shown as the items that it adds, since the built-in lists are long.
std::string without_built_in_items(const std::string& value, const std::string& initial) {
  const policy::Names built_in = items_of_shown_list(initial);
  if (built_in.empty()) return value;
  policy::Names added = items_of_shown_list(value);
  for (const std::string& item : built_in) {
    if (std::ranges::count(added, item) == 0) return value;
  }
  std::erase_if(added, [&](const std::string& item) { return std::ranges::count(built_in, item) > 0; });
  return added.empty() ? "the built-in list" : "the built-in list, plus " + bracketed(added);
}

void add_changed_settings(std::string& out, const policy::Route& route) {
  const std::vector<ShownSetting> settings = shown_settings_of(route);
  const std::vector<ShownSetting> initial = shown_settings_of(defaults().routes.back());
  std::string lines;
  for (size_t i = 0; i < settings.size(); ++i) {
    if (settings[i].value != initial[i].value)
      add_line(lines, settings[i].path, without_built_in_items(settings[i].value, initial[i].value));
  }
  out += lines.empty() ? "Every setting of this route has its default value.\n"
                       : "Settings that differ from the defaults:\n";
  out += lines;
}

// The comment at the top of a preset says what to set in the app.
std::string_view opening_comment(std::string_view preset) {
  std::string_view rest = preset;
  while (rest.starts_with('#')) http::take_until(rest, '\n');
  return preset.substr(0, preset.size() - rest.size());
}

}  // namespace

std::string explain(const Config& config, const std::string& url, const std::vector<std::string>& headers,
                    Listing listing) {
  const auto parsed = http::parse_url(
      url.starts_with('/') ? concat("http://", config.listen.front().address.text(), url) : url);
  if (!parsed)
    throw std::invalid_argument(concat("expected a URL such as http://example.com/page, found `", url, '`'));
  http::RequestHead head{"GET", parsed->target, 11, {}};
  for (std::string_view value : headers) {
    const bool has_colon = value.find(':') != std::string_view::npos;
    const std::string_view name = http::take_until(value, ':');
    if (!has_colon || !http::is_token(name)) throw std::invalid_argument("--header: expected `Name: value`");
    head.fields.add(name, http::trim(value));
  }
  if (!head.fields.has("Host")) head.fields.add("Host", parsed->authority);
  const bool is_upgrade = head.fields.has("Upgrade");
  http::remove_hop_by_hop(head.fields);
  // The request is treated as coming through a trusted proxy, if any is configured.
  const auto forwarding = policy::apply_forwarding(
      head.fields, {"127.0.0.1", parsed->scheme == "https", !config.trusted_proxies.empty()});
  const policy::Request request =
      policy::classify(head, {forwarding.scheme, false, is_upgrade}, config.routes);

  std::string out;
  add_line(out, "decision", decision_on(request));
  add_line(out, "route", request.route->name);
  for (const origin::Endpoint& replica : config.origins[request.route->index].replicas)
    add_line(out, "origin", replica.url);
  add_line(out, "key", request.key);
  for (std::string_view lines = request.partition; !lines.empty();)
    add_line(out, "variant", http::take_until(lines, '\n'));
  out.push_back('\n');
  if (listing == Listing::all) {
    for (const auto& [path, value] : shown_settings_of(*request.route)) add_line(out, path, value);
  } else {
    add_changed_settings(out, *request.route);
  }
  if (!config.preset.empty()) {
    const std::string_view text = presets().at(config.preset);
    append(out, "\n# preset: ", config.preset, '\n', listing == Listing::all ? text : opening_comment(text));
  }
  if (listing == Listing::changes) {
    out += config.preset.empty()
               ? "\nAdd --all to see every setting and the built-in lists.\n"
               : "\nAdd --all to see every setting, the built-in lists and the whole preset.\n";
  }
  return out;
}

}  // namespace herdless::config
