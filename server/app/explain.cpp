#include "app/explain.hpp"

#include "app/units.hpp"
#include "policy/forwarding.hpp"
#include "policy/shared_fetch.hpp"

namespace herdless::app {
namespace {

void add_line(std::string& out, std::string_view name, std::string_view value) {
  constexpr size_t value_column = 24;
  append(out, name, ':', std::string(value_column - name.size(), ' '), value, '\n');
}

std::string bracketed(const policy::Names& names) {
  std::string out;
  for (const std::string& name : names) append(out, out.empty() ? "" : ", ", name);
  return concat('[', out, ']');
}

std::string describe(const policy::Cause& cause) {
  return concat(name_of(cause.reason), cause.culprit.empty() ? "" : " ", cause.culprit);
}

std::string verdict_on(const policy::Request& request) {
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
  const auto flag = [](bool value) { return value ? "true" : "false"; };
  const auto percent = [](double share) { return format_number(share * 100) + '%'; };
  const auto window = [](std::optional<Duration> written, Duration built_in) {
    return written ? format_duration(*written)
                   : format_duration(built_in) + " (unless the origin says otherwise)";
  };
  add_line(out, "cache", flag(route.cache));
  add_line(out, "ttl", route.ttl ? format_duration(*route.ttl) : "not set");
  add_line(out, "ttl_mode",
           std::array{"override", "fallback", "force"}.at(static_cast<size_t>(route.ttl_mode)));
  add_line(out, "not_found_ttl", format_duration(route.not_found_ttl));
  add_line(out, "heuristic", flag(route.heuristic));
  add_line(out, "beta", format_number(route.beta));
  add_line(out, "early_window", percent(route.early_window));
  add_line(out, "jitter", percent(route.jitter));
  add_line(out, "stale_while_revalidate", window(route.stale_while_revalidate, 0s));
  add_line(out, "stale_if_error", window(route.stale_if_error, policy::default_stale_if_error));
  add_line(out, "on_busy", std::array{"wait", "reject", "fetch"}.at(static_cast<size_t>(route.on_busy)));
  add_line(out, "wait_timeout", format_duration(route.wait_timeout));
  add_line(out, "max_concurrency", route.max_concurrency != 0 ? concat(route.max_concurrency) : "off");
  add_line(out, "long_poll", flag(route.long_poll));
  add_line(out, "on_write", std::array{"purge", "soft", "ignore"}.at(static_cast<size_t>(route.on_write)));
  add_line(out, "revalidate", flag(route.revalidate));
  add_line(out, "compress", flag(route.compress));
  add_line(out, "query.ignore", bracketed(route.ignored_parameters));
  add_line(out, "query.bypass", bracketed(route.bypass_parameters));
  add_line(out, "headers.credentials", bracketed(route.credential_headers.names));
  add_line(out, "headers.forward", route.forwarded_headers ? bracketed(*route.forwarded_headers) : "not set");
  add_line(out, "cookies.ignore", bracketed(route.ignored_cookies.names()));
  add_line(out, "cookies.session", route.session_cookies ? bracketed(*route.session_cookies) : "not set");
  add_line(out, "cookies.key", bracketed(route.key_cookies));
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
  // As if it came through a trusted proxy, where there is one.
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
  return out;
}

}  // namespace herdless::app
