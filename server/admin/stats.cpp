
#include <boost/asio/ip/host_name.hpp>
#include "admin/advice.hpp"
#include "admin/figures.hpp"
#include "admin/json.hpp"

namespace herdless::admin {
namespace {

void set_counts(Json& into, const observe::RouteTotals& route) {
  into["requests"] = observe::sum(route.outcomes);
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
                    {"active", use.running},
                    {"queued", use.queued},
                    {"shed", std::lround(use.shed)}});
    if (!use.route.empty()) list.back()["route"] = use.route;
  }
  return list;
}

}  // namespace

std::string describe_node(const std::vector<Figure>& load) {
  Json node{{"host", boost::asio::ip::host_name()}, {"version", HERDLESS_VERSION}};
  for (const Figure& figure : load) node[std::string(figure.name)] = figure.value;
  return dump(node);
}

std::string to_json(const Figures& figures) {
  Json stats{{"version", HERDLESS_VERSION}, {"routes", Json::array()}};
  stats["mode"] = figures.site->routes.back().is_observed ? "observe" : "cache";
  for (const Figure& figure : figures.process) stats[std::string(figure.name)] = figure.value;
  observe::RouteTotals all_routes;
  for (const observe::RouteTotals& route : figures.routes) all_routes.add(route);
  set_counts(stats, all_routes);
  for (const observe::RouteTotals& route : figures.routes) {
    Json own{{"name", route.name}, {"reasons", Json::array()}, {"notes", Json::array()}};
    set_counts(own, route);
    const policy::Routes& routes = figures.site->routes;
    const auto current = std::ranges::find(routes, route.name, &policy::Route::name);
    if (current == routes.end()) continue;  // a reload removed it
    own["order"] = current->index;
    for (const observe::CauseCount& cause : route.causes) {
      const Advice advice = advise(cause, *figures.site, *current, figures.cache);
      own["reasons"].push_back({{"reason", name_of(cause.reason)},
                                {"culprit", cause.culprit},
                                {"count", cause.count},
                                {"example", cause.example},
                                {"seconds_ago", to_seconds(figures.now - cause.last_at)},
                                {"advice", advice.text},
                                {"yaml", advice.yaml},
                                {"warning", advice.warning}});
    }
    if (route.left_plain_by_nginx > 0)
      own["notes"].push_back(
          {{"note", "uncompressed"}, {"count", route.left_plain_by_nginx}, {"advice", advice_on_nginx}});
    stats["routes"].push_back(std::move(own));
  }
  for (const origin::Admission::Status& origin : figures.origins) {
    Json own{{"limit", origin.limit},
             {"active", origin.active},
             {"queued", origin.queued},
             {"greediest_clients", describe(origin.greediest_clients)},
             {"greediest_families", describe(origin.greediest_families)}};
    for (const origin::Health::Replica& replica : origin.replicas) {
      own["replicas"].push_back({{"url", replica.url},
                                 {"up", !replica.down},
                                 {"state", replica.state(figures.now)},
                                 {"outstanding", replica.outstanding}});
    }
    stats["origins"].push_back(std::move(own));
  }
  if (!figures.own_node.empty()) stats["nodes"] = Json::array();
  for (const auto& [id, description] : figures.nodes) {
    Json node = Json::parse(description, nullptr, false);
    if (!node.is_object()) continue;
    node["id"] = id;
    node["self"] = id == figures.own_node;
    stats["nodes"].push_back(std::move(node));
  }
  if (figures.last_reload) {
    const auto& [at, reloaded] = *figures.last_reload;
    stats["last_reload"] = {{"seconds_ago", to_seconds(figures.now - at)},
                            {"error", reloaded.error},
                            {"needs_restart", reloaded.needs_restart},
                            {"dropped", reloaded.dropped}};
  }
  stats["purges"] = Json::array();
  for (const cache::PurgeLog::Item& item : figures.purges) {
    static constexpr auto scopes =
        std::to_array<std::string_view>({"url", "prefix", "tag", "all", "pattern"});
    const cache::Purge& order = item.order;
    // A query may hold a secret, and a write to any URL is a purge.
    const std::string_view text =
        order.scope == cache::Purge::Scope::url ? http::before(order.text, '?') : order.text;
    stats["purges"].push_back({{"scope", scopes.at(static_cast<size_t>(order.scope))},
                               {"text", text.substr(0, observe::longest_example)},
                               {"soft", order.soft},
                               {"seconds_ago", to_seconds(figures.now - item.at)}});
  }
  stats["busiest"] = Json::array();
  for (const BusyPage& page : figures.busiest) {
    Json own{{"url", page.count.key}, {"requests", page.count.requests}, {"waiters", page.waiters}};
    if (page.delta) own["delta_seconds"] = to_seconds(*page.delta);
    if (page.time_left) own["ttl_seconds"] = to_seconds(*page.time_left);
    stats["busiest"].push_back(std::move(own));
  }
  return dump(stats);
}

}  // namespace herdless::admin
