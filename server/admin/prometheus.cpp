#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <cmath>

#include "admin/endpoints.hpp"
#include "http/text/text.hpp"

namespace herdless::admin {
namespace {

using observe::RouteTotals;
using prometheus::ClientMetric;
using prometheus::MetricFamily;
using prometheus::MetricType;
using Labels = std::vector<ClientMetric::Label>;

class Exposition {
 public:
  // Starts a family, to which the following samples belong. A name that ends in `_total` makes it a counter.
  void begin(std::string_view name, std::string_view help, MetricType type = MetricType::Gauge) {
    if (name.ends_with("_total")) type = MetricType::Counter;
    families_.push_back({concat("herdless_", name), std::string(help), type, {}});
  }

  template <typename Number>
  void add(Labels labels, Number value) {
    ClientMetric& sample = new_sample(std::move(labels));
    sample.counter.value = sample.gauge.value = static_cast<double>(value);
  }

  void add(Labels labels, const observe::Histogram<int64_t>& totals) {
    ClientMetric::Histogram& histogram = new_sample(std::move(labels)).histogram;
    histogram.sample_sum = static_cast<double>(totals.microseconds) / 1e6;
    for (size_t i = 0; i < totals.buckets.size(); ++i) {
      histogram.sample_count += static_cast<uint64_t>(totals.buckets[i]);
      histogram.bucket.push_back({histogram.sample_count, i < observe::histogram_bounds.size()
                                                              ? to_seconds(observe::histogram_bounds[i])
                                                              : HUGE_VAL});
    }
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(families_); }

 private:
  ClientMetric& new_sample(Labels labels) {
    ClientMetric& sample = families_.back().metric.emplace_back();
    sample.label = std::move(labels);
    return sample;
  }

  std::vector<MetricFamily> families_;
};

void add_route_families(Exposition& out, const std::vector<RouteTotals>& routes) {
  const auto add_by_kind = [&](auto counts, const char* label, const auto& name_of_kind, int64_t least = 0) {
    for (const RouteTotals& route : routes) {
      for (size_t i = 0; const int64_t count : route.*counts) {
        const std::string kind(name_of_kind(i++));
        if (count >= least) out.add({{"route", route.name}, {label, kind}}, count);
      }
    }
  };
  const auto add_each = [&](auto value) {
    for (const RouteTotals& route : routes) out.add({{"route", route.name}}, route.*value);
  };
  out.begin("requests_total", "Client requests, by how they ended.");
  add_by_kind(&RouteTotals::outcomes, "outcome",
              [](size_t i) { return name_of(static_cast<policy::Outcome>(i)); });
  out.begin("uncached_total", "Client requests that were not cached, by reason.");
  add_by_kind(
      &RouteTotals::reasons, "reason", [](size_t i) { return name_of(static_cast<policy::Reason>(i)); }, 1);
  out.begin("origin_requests_total", "Requests to the origin, by what they were for.");
  add_by_kind(&RouteTotals::fetches, "kind", [](size_t i) { return observe::fetch_kind_names[i]; });
  out.begin("origin_errors_total",
            "Requests to the origin that ended in 5xx, 408, 429 or a broken connection.");
  add_each(&RouteTotals::origin_errors);
  out.begin("wait_seconds", "Time from a client's request to the head of its response.",
            MetricType::Histogram);
  add_each(&RouteTotals::waits);
  out.begin("origin_seconds", "Time from a request to the origin to the end of its answer.",
            MetricType::Histogram);
  add_each(&RouteTotals::origin_time);
}

void add_origin_families(Exposition& out, const std::vector<origin::Admission::Status>& origins) {
  using Status = origin::Admission::Status;
  const auto label_of = [](const Status& origin) {
    std::string urls;
    for (const origin::Health::Replica& replica : origin.replicas)
      append(urls, urls.empty() ? "" : ",", replica.url);
    return ClientMetric::Label{"origin", urls};
  };
  const auto add_family = [&](std::string_view name, std::string_view help, size_t Status::*value) {
    out.begin(name, help);
    for (const Status& origin : origins) out.add({label_of(origin)}, origin.*value);
  };
  add_family("origin_limit", "How many requests the origin may have at once.", &Status::limit);
  add_family("origin_active", "Requests that the origin has now.", &Status::active);
  add_family("origin_queued", "Requests that are waiting for the origin.", &Status::queued);
  out.begin("replica_up", "1 while the replica gets requests, and 0 while it is taken out.");
  for (const Status& origin : origins) {
    for (const origin::Health::Replica& replica : origin.replicas)
      out.add({label_of(origin), {"replica", replica.url}}, replica.down ? 0 : 1);
  }
}

}  // namespace

Task<Response> give_metrics(Backend& backend, const Json&) {
  const Figures figures = backend.figures();
  Exposition out;
  for (const Figure& figure : figures.process) {
    out.begin(figure.name, figure.help);
    out.add({}, figure.value);
  }
  add_route_families(out, figures.routes);
  add_origin_families(out, figures.origins);
  if (!figures.certificates.empty())
    out.begin("certificate_expiry_seconds", "Time left on the certificate in use; 0 while it is awaited.");
  for (const auto& [file, seconds] : figures.certificates) out.add({{"file", file}}, seconds);
  co_return Response{200, out.text(), "text/plain; version=0.0.4; charset=utf-8"};
}

}  // namespace herdless::admin
