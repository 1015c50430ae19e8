#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "observe/busy_pages.hpp"
#include "observe/counters.hpp"
#include "policy/outcome.hpp"

namespace herdless::observe {

// Why a request went to the origin.
enum class FetchKind : uint8_t { fill, background, pass };
constexpr auto fetch_kind_names = std::to_array<std::string_view>({"fill", "background", "pass"});

constexpr size_t longest_example = 1000;

constexpr bool is_from_cache(policy::Outcome outcome) {
  return outcome <= policy::Outcome::stale_error || outcome == policy::Outcome::collapsed;
}

struct CauseCount {
  policy::Reason reason;
  std::string culprit;
  int64_t count;
  std::string example;  // a URL, without its query or parameters, which may hold a secret
  bool has_query = false;
  Time last_at = {};
};

template <typename Number>
struct RouteCounts {
  std::array<Number, policy::outcome_count> outcomes{};
  std::array<Number, policy::reason_count> reasons{};
  std::array<Number, fetch_kind_names.size()> fetches{};
  Number origin_errors{};
  Number failed_from_cache{};  // requests that used a copy or a shared fetch, and got no page from it
  Number left_plain_by_nginx{};
  Histogram<Number> waits;
  Histogram<Number> origin_time;
};

// One worker's counts for one route.
class alignas(64) RouteCounters : public RouteCounts<Counter> {
 public:
  void count_request(const policy::Report& report, std::string_view key, Duration waited, Time now);

 private:
  friend class Metrics;
  mutable std::mutex mutex_;  // guards `causes_`, which hits never touch
  std::vector<CauseCount> causes_;
};

struct alignas(64) WorkerCounters {
  Counter waiters;
  Counter bytes_sent;
  Counter failed;              // visitors who got a 5xx, or gave up waiting
  Counter long_waits;          // waits that are under way, updated each second
  Counter saved_microseconds;  // render time that the cache has saved
  BusyPages busy_pages;
};

struct RouteTotals : RouteCounts<int64_t> {
  template <typename Number>
  void add(const RouteCounts<Number>& more) {
    const auto add_each = [](auto& totals, const auto& counts) {
      for (size_t i = 0; i < totals.size(); ++i) totals[i] += counts[i];
    };
    add_each(outcomes, more.outcomes);
    add_each(reasons, more.reasons);
    add_each(fetches, more.fetches);
    add_each(waits.buckets, more.waits.buckets);
    add_each(origin_time.buckets, more.origin_time.buckets);
    origin_errors += more.origin_errors;
    failed_from_cache += more.failed_from_cache;
    left_plain_by_nginx += more.left_plain_by_nginx;
    waits.microseconds += more.waits.microseconds;
    origin_time.microseconds += more.origin_time.microseconds;
  }

  // Returns how many requests got their page from a copy, or from another request's fetch.
  int64_t from_cache() const;

  std::string name;
  std::vector<CauseCount> causes;  // since forget_causes(), most frequent first
};

class Metrics {
 public:
  explicit Metrics(size_t workers) : workers_(workers) {}

  // Returns the route's counters, one for each worker. They never move while this object lives.
  std::vector<RouteCounters>& route(const std::string& name);
  WorkerCounters& worker(size_t index) { return workers_[index]; }

  // A reload calls this, since the new settings may have fixed the causes.
  void forget_causes();

  std::vector<RouteTotals> route_totals() const;
  std::vector<PageCount> busiest_pages(size_t most, Time now) const;
  int64_t total(Counter WorkerCounters::*counter) const;

 private:
  std::vector<WorkerCounters> workers_;
  mutable std::mutex mutex_;  // guards the map, not its counters
  std::map<std::string, std::vector<RouteCounters>> routes_;
};

}  // namespace herdless::observe
