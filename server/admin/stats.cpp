#include <numeric>

#include "admin/figures.hpp"
#include "admin/json.hpp"

namespace herdless::admin {
namespace {

template <typename Counts>
int64_t sum(const Counts& counts) {
  return std::accumulate(counts.begin(), counts.end(), int64_t{0});
}

void add_to(Json& total, int64_t count) {
  total = (total.is_null() ? 0 : total.get<int64_t>()) + count;
}

// Adds a route's counts to its own object, or to the totals.
void add_counts(Json& into, const observe::RouteTotals& route) {
  add_to(into["requests"], sum(route.outcomes));
  add_to(into["origin_requests"], sum(route.fetches));
  add_to(into["origin_errors"], route.origin_errors);
  for (size_t i = 0; i < route.outcomes.size(); ++i) {
    add_to(into["outcomes"][std::string(name_of(static_cast<policy::Outcome>(i)))], route.outcomes[i]);
  }
}

}  // namespace

std::string to_json(const Figures& figures) {
  Json stats{{"version", HERDLESS_VERSION}, {"routes", Json::array()}};
  for (const Figure& figure : figures.process) stats[std::string(figure.name)] = figure.value;
  for (const observe::RouteTotals& route : figures.routes) {
    Json own{{"name", route.name}, {"reasons", Json::array()}};
    add_counts(own, route);
    add_counts(stats, route);
    for (const observe::CauseCount& cause : route.causes) {
      own["reasons"].push_back(
          {{"reason", name_of(cause.reason)}, {"culprit", cause.culprit}, {"count", cause.count}});
    }
    stats["routes"].push_back(std::move(own));
  }
  for (const origin::Admission::Status& origin : figures.origins) {
    Json own{{"limit", origin.limit}, {"active", origin.active}, {"queued", origin.queued}};
    for (const origin::Health::Replica& replica : origin.replicas) {
      own["replicas"].push_back(
          {{"url", replica.url}, {"up", !replica.down}, {"outstanding", replica.outstanding}});
    }
    stats["origins"].push_back(std::move(own));
  }
  return dump(stats);
}

}  // namespace herdless::admin
