#include "admin/figures.hpp"
#include "http/text.hpp"

namespace herdless::admin {
namespace {

using observe::RouteTotals;

std::string label(std::string_view name, std::string_view value) {
  std::string out = concat(name, "=\"");
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') out.push_back('\\');
    out.push_back(c == '\n' ? 'n' : c);
  }
  return out + '"';
}

std::string seconds_text(double seconds) {
  std::array<char, 40> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), seconds, std::chars_format::fixed).ptr};
}

// One metric and its samples.
class Family {
 public:
  Family(std::string& out, std::string_view name, std::string_view help, std::string_view type = {})
      : out_(out), name_(concat("herdless_", name)) {
    if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
    append(out_, "# HELP ", name_, ' ', help, "\n# TYPE ", name_, ' ', type, '\n');
  }

  template <typename Value>
  void add(std::string_view labels, const Value& value, std::string_view suffix = {}) {
    append(out_, name_, suffix, labels.empty() ? "" : "{", labels, labels.empty() ? "" : "}", ' ', value,
           '\n');
  }

  void add_histogram(const std::string& labels, const observe::HistogramTotals& totals) {
    int64_t count = 0;
    for (size_t i = 0; i < totals.buckets.size(); ++i) {
      count += totals.buckets[i];
      const bool bounded = i < observe::histogram_bounds.size();
      add(labels + ',' +
              label("le", bounded ? seconds_text(to_seconds(observe::histogram_bounds[i])) : "+Inf"),
          count, "_bucket");
    }
    add(labels, seconds_text(static_cast<double>(totals.microseconds) / 1e6), "_sum");
    add(labels, count, "_count");
  }

 private:
  std::string& out_;
  std::string name_;
};

void add_route_families(std::string& out, const std::vector<RouteTotals>& routes) {
  const auto for_routes = [&](Family family, const auto& add) {
    for (const RouteTotals& route : routes) add(family, label("route", route.name), route);
  };
  for_routes({out, "requests_total", "Client requests, by how they ended."},
             [](Family& family, const std::string& labels, const RouteTotals& route) {
               for (size_t i = 0; i < route.outcomes.size(); ++i) {
                 family.add(labels + ',' + label("outcome", name_of(static_cast<policy::Outcome>(i))),
                            route.outcomes[i]);
               }
             });
  for_routes({out, "uncached_total", "Client requests that were not cached, by reason."},
             [](Family& family, const std::string& labels, const RouteTotals& route) {
               for (size_t i = 0; i < route.reasons.size(); ++i) {
                 if (route.reasons[i] > 0)
                   family.add(labels + ',' + label("reason", name_of(static_cast<policy::Reason>(i))),
                              route.reasons[i]);
               }
             });
  for_routes({out, "origin_requests_total", "Requests to the origin, by what they were for."},
             [](Family& family, const std::string& labels, const RouteTotals& route) {
               for (size_t i = 0; i < route.fetches.size(); ++i) {
                 family.add(labels + ',' + label("kind", observe::fetch_kind_names[i]), route.fetches[i]);
               }
             });
  for_routes({out, "origin_errors_total",
              "Requests to the origin that ended in 5xx, 408, 429 or a broken connection."},
             [](Family& family, const std::string& labels, const RouteTotals& route) {
               family.add(labels, route.origin_errors);
             });
  for_routes({out, "wait_seconds", "Time from a client's request to the head of its response.", "histogram"},
             [](Family& family, const std::string& labels, const RouteTotals& route) {
               family.add_histogram(labels, route.waits);
             });
  for_routes(
      {out, "origin_seconds", "Time from a request to the origin to the end of its answer.", "histogram"},
      [](Family& family, const std::string& labels, const RouteTotals& route) {
        family.add_histogram(labels, route.origin_time);
      });
}

void add_origin_families(std::string& out, const std::vector<origin::Admission::Status>& origins) {
  using Status = origin::Admission::Status;
  const auto name_of_origin = [](const Status& origin) {
    std::string urls;
    for (const origin::Health::Replica& replica : origin.replicas)
      append(urls, urls.empty() ? "" : ",", replica.url);
    return label("origin", urls);
  };
  const auto for_origins = [&](Family family, size_t Status::*value) {
    for (const Status& origin : origins) family.add(name_of_origin(origin), origin.*value);
  };
  for_origins({out, "origin_limit", "How many requests the origin may have at once."}, &Status::limit);
  for_origins({out, "origin_active", "Requests that the origin has now."}, &Status::active);
  for_origins({out, "origin_queued", "Requests that are waiting for the origin."}, &Status::queued);
  Family up(out, "replica_up", "1 while the replica gets requests, and 0 while it is taken out.");
  for (const Status& origin : origins) {
    for (const origin::Health::Replica& replica : origin.replicas) {
      up.add(name_of_origin(origin) + ',' + label("replica", replica.url), replica.down ? 0 : 1);
    }
  }
}

}  // namespace

std::string to_prometheus(const Figures& figures) {
  std::string out;
  for (const Figure& figure : figures.process) Family(out, figure.name, figure.help).add({}, figure.value);
  add_route_families(out, figures.routes);
  add_origin_families(out, figures.origins);
  return out;
}

}  // namespace herdless::admin
