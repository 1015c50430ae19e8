#include "config/describe/explain.hpp"

#include "config/presets/presets.hpp"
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

std::string describe(const policy::Cause& cause) {
  return concat(name_of(cause.reason), cause.culprit.empty() ? "" : " ", cause.culprit);
}

std::string verdict_on(const policy::Request& request) {
  if (request.bypass.reason == policy::Reason::redirect) {
    return "redirect to " + policy::redirect_location(*request.route, request.scheme,
                                                      request.head->fields.value("Host"),
                                                      request.head->target);
  }
  if (request.bypass) return concat("bypass (", describe(request.bypass), ')');
  if (request.is_personal()) {
    return concat("bypass (", describe(request.credentials),
                  "), unless the origin says `public` or `s-maxage`");
  }
  if (!request.route->ttl) return "shared, if the origin's own headers give a lifetime";
  return request.route->ttl_mode == policy::TtlMode::force ? "shared, whatever the origin says"
                                                           : "shared, unless the origin refuses";
}

void add_settings(std::string& out, const policy::Route& route) {
  Table table;
  table.route = route;
  for_each_setting(table.route_settings, [&](const std::string& path, const Setting& setting) {
    const std::string& instead = setting.initial.instead;
    if (!setting.type.keys)
      add_line(out, path, setting.type.show().value_or(instead.empty() ? "not set" : instead));
  });
}

}  // namespace

std::string explain(const Config& config, const std::string& url, const std::vector<std::string>& headers) {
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
  add_line(out, "route", request.route->name);
  for (const origin::Endpoint& replica : config.origins[request.route->index].replicas)
    add_line(out, "origin", replica.url);
  add_line(out, "key", request.key);
  for (std::string_view lines = request.partition; !lines.empty();)
    add_line(out, "variant", http::take_until(lines, '\n'));
  add_line(out, "handling", verdict_on(request));
  out.push_back('\n');
  add_settings(out, *request.route);
  if (!config.preset.empty()) append(out, "\n# preset: ", config.preset, '\n', presets().at(config.preset));
  return out;
}

}  // namespace herdless::config
