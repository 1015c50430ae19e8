#include "observe/metrics.hpp"

namespace herdless::observe {
namespace {

// Clients choose cookie names, so past this many a cause is counted without its culprit.
constexpr size_t max_named_causes = 64;

CauseCount* find_cause(std::vector<CauseCount>& causes, policy::Reason reason, std::string_view culprit) {
  for (CauseCount& cause : causes) {
    if (cause.reason == reason && cause.culprit == culprit) return &cause;
  }
  return nullptr;
}

CauseCount& cause_in(std::vector<CauseCount>& causes, policy::Reason reason, std::string_view culprit,
                     std::string_view example) {
  CauseCount* known = find_cause(causes, reason, culprit);
  if (known == nullptr && causes.size() >= max_named_causes) {
    culprit = {};
    known = find_cause(causes, reason, culprit);
  }
  if (known != nullptr) return *known;
  const size_t end = example.find_first_of("?;");
  return causes.emplace_back(CauseCount{reason, std::string(culprit), 0,
                                        std::string(example.substr(0, std::min(end, longest_example))),
                                        end != std::string_view::npos});
}

}  // namespace

void RouteCounters::count_request(const policy::Report& report, std::string_view key, Duration waited,
                                  Time now) {
  outcomes_[static_cast<size_t>(report.outcome)].add();
  waits_.add(waited);
  if (!report.cause) return;
  reasons_[static_cast<size_t>(report.cause.reason)].add();
  const std::lock_guard lock(mutex_);
  CauseCount& cause = cause_in(causes_, report.cause.reason, report.cause.culprit, key);
  ++cause.count;
  cause.last_at = now;
}

std::vector<RouteCounters>& Metrics::route(const std::string& name) {
  const std::lock_guard lock(mutex_);
  return routes_.try_emplace(name, workers_.size()).first->second;
}

void Metrics::forget_causes() {
  const std::lock_guard lock(mutex_);
  for (auto& [name, workers] : routes_) {
    for (RouteCounters& counters : workers) {
      const std::lock_guard causes_lock(counters.mutex_);
      counters.causes_.clear();
    }
  }
}

std::vector<RouteTotals> Metrics::route_totals() const {
  const std::lock_guard lock(mutex_);
  std::vector<RouteTotals> all;
  for (const auto& [name, workers] : routes_) {
    RouteTotals& totals = all.emplace_back();
    totals.name = name;
    for (const RouteCounters& counters : workers) {
      for (size_t i = 0; i < totals.outcomes.size(); ++i) totals.outcomes[i] += counters.outcomes_[i].value();
      for (size_t i = 0; i < totals.fetches.size(); ++i) totals.fetches[i] += counters.fetches[i].value();
      for (size_t i = 0; i < totals.reasons.size(); ++i) totals.reasons[i] += counters.reasons_[i].value();
      totals.origin_errors += counters.origin_errors.value();
      totals.left_plain_by_nginx += counters.left_plain_by_nginx.value();
      counters.waits_.add_to(totals.waits);
      counters.origin_time.add_to(totals.origin_time);
      const std::lock_guard causes_lock(counters.mutex_);
      for (const CauseCount& cause : counters.causes_) {
        CauseCount& total = cause_in(totals.causes, cause.reason, cause.culprit, cause.example);
        total.count += cause.count;
        total.has_query |= cause.has_query;
        total.last_at = std::max(total.last_at, cause.last_at);
      }
    }
    std::stable_sort(totals.causes.begin(), totals.causes.end(),
                     [](const CauseCount& a, const CauseCount& b) { return a.count > b.count; });
  }
  return all;
}

std::vector<PageCount> Metrics::busiest_pages(size_t most, Time now) const {
  std::vector<PageCount> pages;
  for (const WorkerCounters& counters : workers_) counters.busy_pages.add_to(pages, now);
  std::erase_if(pages, [](const PageCount& page) { return page.requests < 0.5; });
  std::sort(pages.begin(), pages.end(),
            [](const PageCount& a, const PageCount& b) { return a.requests > b.requests; });
  pages.resize(std::min(pages.size(), most));
  return pages;
}

int64_t Metrics::total(Counter WorkerCounters::*counter) const {
  int64_t sum = 0;
  for (const WorkerCounters& counters : workers_) sum += (counters.*counter).value();
  return sum;
}

}  // namespace herdless::observe
