#include "admin/endpoints.hpp"

#include "admin/pages.hpp"
#include "policy/request/key.hpp"
#include "policy/sharing/sharing.hpp"
#include "proxy/warm/refresh.hpp"
#include "proxy/warm/sitemap.hpp"

namespace herdless::admin {
namespace {

void allow_only(const Json& arguments, std::initializer_list<std::string_view> names) {
  for (const auto& member : arguments.items()) {
    if (std::find(names.begin(), names.end(), member.key()) == names.end())
      throw BadRequest("unknown member `" + member.key() + '`');
  }
}

std::string text_argument(const Json& arguments, const std::string& name) {
  if (!arguments.contains(name) || !arguments[name].is_string())
    throw BadRequest('`' + name + "` must be a string");
  return arguments[name];
}

http::Url url_argument(const Json& arguments, const std::string& name = "url") {
  const auto url = http::parse_url(http::escape_as_a_browser_would(text_argument(arguments, name)));
  if (!url) throw BadRequest('`' + name + "` must be the full public URL, such as http://example.com/page");
  return *url;
}

std::vector<cache::Purge> purge_orders(const Json& arguments, const policy::Routes& routes) {
  using Scope = cache::Purge::Scope;
  allow_only(arguments, {"url", "prefix", "tag", "all", "soft"});
  if (arguments.size() - arguments.count("soft") != 1)
    throw BadRequest("give exactly one of `url`, `prefix`, `tag` and `all`");
  if (arguments.contains("soft") && !arguments["soft"].is_boolean())
    throw BadRequest("`soft` must be true or false");
  const bool soft = arguments.value("soft", false);
  if (arguments.contains("url")) {
    std::vector<cache::Purge> orders;
    for (const std::string& key : policy::keys_of(url_argument(arguments), routes))
      orders.push_back({Scope::url, key, soft});
    return orders;
  }
  if (arguments.contains("prefix")) {
    const http::Url url = url_argument(arguments, "prefix");
    if (url.target.ends_with('*')) throw BadRequest("`prefix` is plain text; leave out the *");
    std::string prefix;
    policy::append_site(prefix, url.scheme, url.authority);
    return {{Scope::prefix, prefix + url.target, soft}};
  }
  if (arguments.contains("tag")) {
    const std::string tag = text_argument(arguments, "tag");
    if (tag.empty() || tag.find_first_of(" \t,") != std::string::npos)
      throw BadRequest("`tag` must be one tag");
    return {{Scope::tag, tag, soft}};
  }
  if (arguments["all"] != true) throw BadRequest("`all` must be true");
  return {{Scope::all, "", soft}};
}

Response describe_condition(Condition condition) {
  if (condition == Condition::serving) return {200, "ok\n", "text/plain"};
  return {503, condition == Condition::stuck ? "a worker is stuck\n" : "shutting down\n", "text/plain"};
}

Task<Response> health(Backend& backend, const Json&) {
  const bool is_stuck = backend.condition() == Condition::stuck;
  co_return describe_condition(is_stuck ? Condition::stuck : Condition::serving);
}

// Readiness does not depend on the origin, since stale pages are served while it is down.
Task<Response> readiness(Backend& backend, const Json&) {
  co_return describe_condition(backend.condition());
}

Response describe_reload(const Reloaded& reloaded) {
  if (!reloaded.error.empty()) return Response::error(400, reloaded.error);
  return Response::of(
      {{"reloaded", true}, {"dropped", reloaded.dropped}, {"needs_restart", reloaded.needs_restart}});
}

Task<Response> reload(Backend& backend, const Json& arguments) {
  allow_only(arguments, {});
  const Reloaded reloaded = co_await backend.reload();
  co_return describe_reload(reloaded);
}

Task<Response> stats(Backend& backend, const Json&) {
  fleet::Answers nodes;
  if (fleet::Node* node = backend.fleet()) nodes = co_await node->list_nodes(backend.admin_worker().loop);
  Figures figures = backend.figures();
  figures.nodes = std::move(nodes.by_node);
  if (backend.fleet() != nullptr) figures.own_node = backend.fleet()->id();
  co_return Response{200, to_json(figures)};
}

Task<Response> metrics(Backend& backend, const Json&) {
  co_return Response{200, to_prometheus(backend.figures()), "text/plain; version=0.0.4; charset=utf-8"};
}

Response describe_purge(const Purged& purged, bool soft) {
  Json result{{"purged", purged.entries}, {"soft", soft}};
  const std::string_view delay = purged.receipt.delay, danger = purged.receipt.danger;
  if (!danger.empty()) result["error"] = danger;
  if (!delay.empty()) result["warning"] = delay;
  return Response::of(result, !danger.empty() ? 503 : !delay.empty() ? 202 : 200);
}

Task<Response> purge(Backend& backend, const Json& arguments) {
  const std::vector<cache::Purge> orders = purge_orders(arguments, backend.admin_worker().site->routes);
  Purged all;
  for (const cache::Purge& order : orders) {
    const Purged one = co_await backend.purge(order);
    all = {all.entries + one.entries + one.receipt.entries_elsewhere + one.receipt.entries_on_disk,
           one.receipt};
  }
  co_return describe_purge(all, orders.front().soft);
}

Response describe_refresh(const http::Url& url, const RefreshedEverywhere& everywhere) {
  const proxy::Refreshed& refreshed = everywhere.result;
  Json result{{"url", url.text()}, {"stored", !refreshed.cause}, {"variants", refreshed.fetched}};
  if (refreshed.status != 0) result["status"] = refreshed.status;
  if (refreshed.cause) result["reason"] = name_of(refreshed.cause.reason);
  if (!everywhere.is_whole) {
    result["warning"] = "another node may serve the old page until it has refreshed it";
    return Response::of(result, 202);
  }
  return Response::of(result, refreshed.cause && policy::is_failure(refreshed.status) ? 502 : 200);
}

Task<Response> refresh(Backend& backend, const Json& arguments) {
  allow_only(arguments, {"url"});
  const http::Url url = url_argument(arguments);
  const RefreshedEverywhere refreshed = co_await refresh_page(backend, url);
  co_return describe_refresh(url, refreshed);
}

Task<Response> sitemap(Backend& backend, const Json& arguments) {
  allow_only(arguments, {"url", "skip"});
  const http::Url url = url_argument(arguments);
  const Json skip = arguments.value("skip", Json(0U));
  if (!skip.is_number_unsigned()) throw BadRequest("`skip` must be a whole number");
  proxy::Sitemap listed = co_await proxy::read_sitemap(backend.admin_worker(), url, skip.get<size_t>());
  Json result = Json::object();
  result["urls"] = std::move(listed.pages);
  result["left_out"] = listed.foreign;
  if (listed.next > 0) result["next"] = listed.next;
  if (!listed.error.empty()) result["error"] = listed.error;
  co_return Response::of(result, result["urls"].empty() && !listed.error.empty() ? 502 : 200);
}

Task<Response> entry(Backend& backend, const Json& arguments) {
  const http::Url url = url_argument(arguments);
  const Json page = co_await describe_page(backend, url);
  co_return Response::of(page, page["variants"].empty() ? 404 : 200);
}

}  // namespace

std::span<const Endpoint> endpoints() {
  static constexpr auto all = std::to_array<Endpoint>({
      {"GET", "/healthz", health, false},
      {"GET", "/readyz", readiness, false},
      {"GET", "/stats", stats},
      {"GET", "/metrics", metrics},
      {"GET", "/entry", entry},
      {"GET", "/advice", give_advice},
      {"GET", "/history", give_history},
      {"GET", "/find", find_page},
      {"GET", "/trace", follow_requests},
      {"POST", "/reload", reload},
      {"POST", "/purge", purge},
      {"POST", "/refresh", refresh},
      {"POST", "/sitemap", sitemap},
  });
  return all;
}

}  // namespace herdless::admin
