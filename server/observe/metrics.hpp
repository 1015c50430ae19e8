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

struct CauseCount {
  policy::Reason reason;
  std::string culprit;
  int64_t count;
  std::string example;  // a URL, without its query or parameters, which may hold a secret
  bool has_query = false;
  Time last_at = {};
};

// One worker's counts for one route.
class alignas(64) RouteCounters {
 public:
  void count_request(const policy::Report& report, std::string_view key, Duration waited, Time now);

  std::array<Counter, fetch_kind_names.size()> fetches;
  Counter origin_errors;
  Counter left_plain_by_nginx;
  Histogram origin_time;

 private:
  friend class Metrics;
  std::array<Counter, policy::outcome_count> outcomes_;
  std::array<Counter, policy::reason_count> reasons_;
  Histogram waits_;
  mutable std::mutex mutex_;  // guards `causes_`, which hits never touch
  std::vector<CauseCount> causes_;
};

struct alignas(64) WorkerCounters {
  Counter waiters;
  Counter bytes_sent;
  Counter failed;              // visitors who got a 5xx, or gave up waiting
  Counter long_waits;          // under way, as of the last second
  Counter saved_microseconds;  // of renders
  BusyPages busy_pages;
};

struct RouteTotals {
  std::string name;
  std::array<int64_t, policy::outcome_count> outcomes{};
  std::array<int64_t, fetch_kind_names.size()> fetches{};
  int64_t origin_errors = 0;
  int64_t left_plain_by_nginx = 0;
  HistogramTotals waits;
  HistogramTotals origin_time;
  std::array<int64_t, policy::reason_count> reasons{};
  std::vector<CauseCount> causes;  // since forget_causes(), most frequent first
};

class Metrics {
 public:
  explicit Metrics(size_t workers) : workers_(workers) {}

  // One for each worker. They stay where they are for as long as this object lives.
  std::vector<RouteCounters>& route(const std::string& name);
  WorkerCounters& worker(size_t index) { return workers_[index]; }

  // For a reload, which may have cured them.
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
