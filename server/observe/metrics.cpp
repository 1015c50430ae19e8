#include "observe/metrics.hpp"

#include <algorithm>

namespace herdless::observe {
namespace {

// Clients choose cookie names. So a route keeps this many causes, each with a culprit and an example of at
// most `longest_example` bytes, and counts further ones without their culprit.
constexpr size_t max_named_causes = 64;

CauseCount& cause_in(std::vector<CauseCount>& causes, policy::Reason reason, std::string_view culprit,
                     std::string_view example) {
  culprit = culprit.substr(0, longest_example);
  for (CauseCount& cause : causes) {
    if (cause.reason == reason && cause.culprit == culprit) return cause;
  }
  if (causes.size() >= max_named_causes && !culprit.empty()) return cause_in(causes, reason, {}, example);
  const size_t end = example.find_first_of("?;");
  return causes.emplace_back(CauseCount{reason, std::string(culprit), 0,
                                        std::string(example.substr(0, std::min(end, longest_example))),
                                        end != std::string_view::npos});
}

}  // namespace

void RouteCounters::count_request(const policy::Report& report, std::string_view key, Duration waited,
                                  Time now) {
  outcomes[static_cast<size_t>(report.outcome)].add();
  waits.add(waited);
  if (!report.cause) return;
  reasons[static_cast<size_t>(report.cause.reason)].add();
  const std::lock_guard lock(mutex_);
  CauseCount& cause = cause_in(causes_, report.cause.reason, report.cause.culprit, key);
  ++cause.count;
  cause.last_at = now;
}

int64_t RouteTotals::from_cache() const {
  int64_t count = -failed_from_cache;
  for (size_t i = 0; i < outcomes.size(); ++i)
    count += is_from_cache(static_cast<policy::Outcome>(i)) ? outcomes[i] : 0;
  // A worker may have counted a failure after its outcomes were read.
  return std::max<int64_t>(count, 0);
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
      totals.add(counters);
      const std::lock_guard causes_lock(counters.mutex_);
      for (const CauseCount& cause : counters.causes_) {
        CauseCount& total = cause_in(totals.causes, cause.reason, cause.culprit, cause.example);
        total.count += cause.count;
        total.has_query |= cause.has_query;
        total.last_at = std::max(total.last_at, cause.last_at);
      }
    }
    std::ranges::stable_sort(totals.causes, std::greater(), &CauseCount::count);
  }
  return all;
}

std::vector<PageCount> Metrics::busiest_pages(size_t most, Time now) const {
  std::vector<PageCount> pages;
  for (const WorkerCounters& counters : workers_) counters.busy_pages.add_to(pages, now);
  std::erase_if(pages, [](const PageCount& page) { return page.requests < 0.5; });
  std::ranges::sort(pages, std::greater(), &PageCount::requests);
  pages.resize(std::min(pages.size(), most));
  return pages;
}

int64_t Metrics::total(Counter WorkerCounters::*counter) const {
  int64_t sum = 0;
  for (const WorkerCounters& counters : workers_) sum += (counters.*counter).value();
  return sum;
}

}  // namespace herdless::observe
