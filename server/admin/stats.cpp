#include "admin/advice.hpp"
#include "admin/endpoints.hpp"
#include "admin/origin_check.hpp"
#include "admin/reasons.hpp"

namespace herdless::admin {
namespace {

constexpr uint64_t purges_shown = 10;

void set_counts(Json& into, const observe::RouteTotals& route) {
  into["requests"] = observe::sum(route.outcomes);
  into["from_cache"] = route.from_cache();
  into["origin_requests"] = observe::sum(route.fetches);
  into["origin_errors"] = route.origin_errors;
  into["origin_finished"] = observe::sum(route.origin_time.buckets);
  into["wait_seconds"] = static_cast<double>(route.waits.microseconds) / 1e6;
  into["origin_seconds"] = static_cast<double>(route.origin_time.microseconds) / 1e6;
  for (size_t i = 0; i < route.outcomes.size(); ++i)
    into["outcomes"][std::string(name_of(static_cast<policy::Outcome>(i)))] = route.outcomes[i];
}

Json describe(const std::vector<origin::Ledger::Use>& uses) {
  Json list = Json::array();
  for (const origin::Ledger::Use& use : uses) {
    list.push_back({{"name", use.name},
                    {"render_seconds", use.seconds},
                    {"share", use.share},
                    {"active", use.running},
                    {"queued", use.queued},
                    {"shed", std::lround(use.shed)}});
    if (!use.route.empty()) list.back()["route"] = use.route;
  }
  return list;
}

Json describe(const observe::RouteTotals& totals, const policy::Route& route, proxy::Worker& worker) {
  Json own{
      {"name", totals.name}, {"order", route.index}, {"reasons", Json::array()}, {"notes", Json::array()}};
  set_counts(own, totals);
  for (const observe::CauseCount& cause : totals.causes) {
    const Advice advice = advise(cause, *worker.site, route, worker.storage.store.settings());
    own["reasons"].push_back({{"reason", name_of(cause.reason)},
                              {"culprit", cause.culprit},
                              {"explanation", explain_cause({cause.reason, cause.culprit})},
                              {"count", cause.count},
                              {"example", cause.example},
                              {"example_has_query", cause.has_query},
                              {"seconds_ago", to_seconds(worker.now() - cause.last_at)},
                              {"advice", advice.text},
                              {"yaml", advice.yaml},
                              {"warning", advice.warning}});
  }
  if (totals.left_plain_by_nginx > 0)
    own["notes"].push_back(
        {{"note", "uncompressed"}, {"count", totals.left_plain_by_nginx}, {"advice", advice_on_nginx}});
  return own;
}

Json describe(const origin::Admission::Status& origin, Time now) {
  Json own{{"limit", origin.limit},
           {"active", origin.active},
           {"queued", origin.queued},
           {"greediest_clients", describe(origin.greediest_clients)},
           {"greediest_agents", describe(origin.greediest_agents)},
           {"greediest_families", describe(origin.greediest_families)}};
  for (const origin::Health::Replica& replica : origin.replicas) {
    own["replicas"].push_back({{"url", replica.url},
                               {"up", !replica.down},
                               {"state", replica.state(now)},
                               {"outstanding", replica.outstanding}});
    Json& described = own["replicas"].back();
    if (replica.tried_at != Time::min()) described["tried_seconds_ago"] = to_seconds(now - replica.tried_at);
    if (replica.answered_at != Time::min())
      described["answered_seconds_ago"] = to_seconds(now - replica.answered_at);
  }
  return own;
}

// A query may hold a secret, and a write to any URL is a purge. The names stay, since the URL without its
// query is another page.
std::string with_masked_query(std::string_view url) {
  std::string masked(http::path_of(url));
  std::string_view query = http::query_of(url);
  for (char separator = '?'; !query.empty(); separator = '&') {
    const std::string_view parameter = http::take_until(query, '&');
    const std::string_view name = http::before(parameter, '=');
    // A parameter with no value, or with only base64's padding for one, may itself be the secret.
    const bool has_value = parameter.find_first_not_of('=', name.size()) != std::string_view::npos;
    append(masked, separator, has_value ? concat(name, '=') : "", "***");
  }
  return masked;
}

Json describe(const cache::Purge& order, Duration ago) {
  static constexpr auto scopes = std::to_array<std::string_view>({"url", "prefix", "tag", "all", "pattern"});
  const std::string text =
      order.scope == cache::Purge::Scope::url ? with_masked_query(order.text) : order.text;
  return {{"scope", scopes.at(static_cast<size_t>(order.scope))},
          {"text", text.substr(0, observe::longest_example)},
          {"soft", order.soft},
          {"seconds_ago", to_seconds(ago)}};
}

Json describe(const observe::PageCount& page, proxy::Worker& worker) {
  Json own{{"url", page.key}, {"requests", page.requests}};
  const cache::Store::PageLock locked(worker.storage.store, page.key);
  own["waiters"] = locked.page() != nullptr ? locked.page()->waiter_count() : 0;
  if (locked.page() == nullptr || locked.page()->entries().empty()) return own;
  const policy::Freshness& newest = locked.page()->entries().front()->freshness;
  own["delta_seconds"] = to_seconds(newest.delta);
  own["ttl_seconds"] = to_seconds(newest.time_left(worker.now()));
  return own;
}

Json describe(const Figures& figures, proxy::Worker& worker) {
  const policy::Routes& routes = worker.site->routes;
  Json stats{{"version", HERDLESS_VERSION}, {"mode", routes.back().is_observed ? "observe" : "cache"}};
  stats["routes"] = stats["purges"] = stats["busiest"] = Json::array();
  for (const Figure& figure : figures.process) stats[std::string(figure.name)] = figure.value;
  observe::RouteTotals all_routes;
  for (const observe::RouteTotals& totals : figures.routes) {
    all_routes.add(totals);
    // A reload may have removed the route.
    // The routes of restricted pages have its name too, and come before it.
    const auto none = std::make_reverse_iterator(routes.begin());
    const auto route =
        std::ranges::find(std::make_reverse_iterator(routes.end()), none, totals.name, &policy::Route::name);
    if (route != none) stats["routes"].push_back(describe(totals, *route, worker));
  }
  set_counts(stats, all_routes);
  for (const auto& origin : figures.origins) stats["origins"].push_back(describe(origin, worker.now()));
  for (const auto& page : figures.busiest) stats["busiest"].push_back(describe(page, worker));
  for (const auto& item : worker.storage.store.purges().latest(purges_shown))
    stats["purges"].push_back(describe(item.order, worker.now() - item.at));
  if (figures.last_reload) {
    const auto& [at, reloaded] = *figures.last_reload;
    stats["last_reload"] = {{"seconds_ago", to_seconds(worker.now() - at)},
                            {"error", reloaded.error},
                            {"needs_restart", reloaded.needs_restart},
                            {"dropped", reloaded.dropped}};
  }
  return stats;
}

}  // namespace

Task<Response> give_stats(Backend& backend, const Json&) {
  co_await check_origins(backend.admin_worker());
  fleet::Answers nodes;
  if (fleet::Node* own = backend.fleet()) nodes = co_await own->list_nodes(backend.admin_worker().loop);
  Json stats = describe(backend.figures(), backend.admin_worker());
  if (backend.fleet() != nullptr) stats["nodes"] = Json::array();
  for (const auto& [id, description] : nodes.by_node) {
    Json node = Json::parse(description, nullptr, false);
    if (!node.is_object()) continue;
    node["id"] = id;
    node["self"] = id == backend.fleet()->id();
    stats["nodes"].push_back(std::move(node));
  }
  co_return Response::of(stats);
}

}  // namespace herdless::admin
