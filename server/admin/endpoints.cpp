#include "admin/endpoints.hpp"

#include "admin/search.hpp"
#include "admin/typed_url.hpp"
#include "net/mailbox.hpp"
#include "policy/request/key.hpp"
#include "proxy/warm/sitemap.hpp"

namespace herdless::admin {
namespace {

std::string text_argument(const Json& arguments, const std::string& name) {
  if (!arguments.contains(name) || !arguments[name].is_string())
    throw BadRequest('`' + name + "` must be a string");
  return arguments[name];
}

std::vector<cache::Purge> purge_orders(const Json& arguments, const policy::Routes& routes) {
  using Scope = cache::Purge::Scope;
  allow_only(arguments, {"url", "prefix", "tag", "all", "soft", "list_other_copies"});
  if (arguments.size() - arguments.count("soft") - arguments.count("list_other_copies") != 1)
    throw BadRequest("give exactly one of `url`, `prefix`, `tag` and `all`");
  for (const char* name : {"soft", "list_other_copies"}) {
    if (arguments.contains(name) && !arguments[name].is_boolean())
      throw BadRequest(concat('`', name, "` must be true or false"));
  }
  if (arguments.contains("list_other_copies") && !arguments.contains("url"))
    throw BadRequest("`list_other_copies` needs `url`");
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

Task<Response> health(Backend& backend, const Json&) {
  const bool is_stuck = backend.condition() == Condition::stuck;
  co_return Response{is_stuck ? 503 : 200, is_stuck ? "a worker is stuck\n" : "ok\n", "text/plain"};
}

// Readiness does not depend on the origin, since stale pages are served while it is down.
Task<Response> readiness(Backend& backend, const Json& arguments) {
  if (backend.condition() == Condition::leaving) co_return Response{503, "shutting down\n", "text/plain"};
  co_return co_await health(backend, arguments);
}

Task<Response> reload(Backend& backend, const Json& arguments) {
  allow_only(arguments, {});
  const Reloaded reloaded = co_await backend.reload();
  const Json result{
      {"reloaded", true}, {"dropped", reloaded.dropped}, {"needs_restart", reloaded.needs_restart}};
  co_return reloaded.error.empty() ? Response::of(result) : Response::error(400, reloaded.error);
}

Task<Response> purge(Backend& backend, const Json& arguments) {
  const std::vector<cache::Purge> orders = purge_orders(arguments, backend.admin_worker().site->routes);
  size_t entries = 0;
  tier::Receipt receipt;
  for (const cache::Purge& order : orders)
    receipt = co_await purge_everywhere(backend.admin_worker(), order, entries);
  Json result{{"purged", entries}, {"soft", orders.front().soft}};
  // The search takes time in proportion to the whole cache, so an app's stream of purges does not pay for it.
  if (arguments.value("list_other_copies", false)) {
    const http::Url url = url_argument(arguments);
    Json others = co_await find_other_copies(backend, url);
    result["other_copies"] = std::move(others);
  }
  if (!receipt.danger.empty()) result["error"] = receipt.danger;
  if (!receipt.delay.empty()) result["warning"] = receipt.delay;
  co_return Response::of(result, !receipt.danger.empty() ? 503 : !receipt.delay.empty() ? 202 : 200);
}

Task<Response> sitemap(Backend& backend, const Json& arguments) {
  allow_only(arguments, {"url", "skip"});
  const http::Url url = url_argument(arguments);
  const Json skip = arguments.value("skip", Json(0U));
  if (!skip.is_number_unsigned()) throw BadRequest("`skip` must be a whole number");
  proxy::Sitemap listed = co_await proxy::read_sitemap(backend.admin_worker(), url, skip.get<size_t>());
  Json result{{"urls", std::move(listed.pages)}, {"left_out", listed.foreign}};
  if (listed.next > 0) result["next"] = listed.next;
  if (!listed.error.empty()) result["error"] = listed.error;
  co_return Response::of(result, result["urls"].empty() && !listed.error.empty() ? 502 : 200);
}

}  // namespace

void allow_only(const Json& arguments, std::initializer_list<std::string_view> names) {
  for (const auto& member : arguments.items()) {
    if (std::find(names.begin(), names.end(), member.key()) == names.end())
      throw BadRequest("unknown member `" + member.key() + '`');
  }
}

http::Url url_argument(const Json& arguments, const std::string& name) {
  const auto url = parse_typed_url(text_argument(arguments, name));
  if (!url) throw BadRequest('`' + name + "` must be the full public URL, such as http://example.com/page");
  return *url;
}

Task<tier::Receipt> purge_everywhere(proxy::Worker& worker, cache::Purge order, size_t& entries) {
  net::Mailbox<size_t> swept(worker.loop);
  const uint64_t number = worker.storage.purger.purge(order, worker.now(), swept.sender());
  const size_t in_memory = co_await swept.receive();
  const tier::Receipt receipt = co_await worker.storage.tiers.confirm_purges(worker.loop, number);
  entries += in_memory + receipt.entries_elsewhere + receipt.entries_on_disk;
  co_return receipt;
}

const Endpoint* find_endpoint(std::string_view path) {
  static constexpr auto all = std::to_array<Endpoint>({
      {"GET", "/healthz", health, false},
      {"GET", "/readyz", readiness, false},
      {"GET", "/stats", give_stats},
      {"GET", "/metrics", give_metrics},
      {"GET", "/entry", describe_page},
      {"GET", "/advice", give_advice},
      {"GET", "/history", give_history},
      {"GET", "/find", find_page},
      {"GET", "/trace", follow_requests},
      {"POST", "/reload", reload},
      {"POST", "/purge", purge},
      {"POST", "/refresh", refresh_page},
      {"POST", "/sitemap", sitemap},
  });
  const auto found = std::ranges::find(all, path, &Endpoint::path);
  return found != all.end() ? &*found : nullptr;
}

}  // namespace herdless::admin
