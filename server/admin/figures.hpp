#pragma once

#include <deque>
#include <string>
#include <vector>

#include "admin/json.hpp"
#include "observe/metrics.hpp"
#include "origin/admission/admission.hpp"

namespace herdless::admin {

// One number about the whole process. It is declared once, and appears in both /stats and /metrics.
struct Figure {
  template <typename Number>
  Figure(std::string_view key, std::string_view text, Number number)
      : name(key), help(text), value(static_cast<int64_t>(number)) {}

  std::string_view name;  // a counter's ends in `_total`, and any other is a gauge
  std::string_view help;
  int64_t value;
};

struct Reloaded {
  std::string error;  // set if the old configuration stays
  std::vector<std::string> needs_restart;
  size_t dropped = 0;
};

struct Figures {
  std::vector<Figure> process;
  std::vector<observe::RouteTotals> routes;
  std::vector<observe::PageCount> busiest;
  std::vector<origin::Admission::Status> origins;
  std::vector<std::pair<std::string, int64_t>> certificates;  // each file, and its seconds left
  std::optional<std::pair<Time, Reloaded>> last_reload;
};

// The totals and gauges that the dashboard charts, for each second of the last hour. It is not thread-safe.
class History {
 public:
  static constexpr auto columns = std::to_array<std::string_view>(
      {"time", "started", "requests", "from_cache", "failed", "origin_requests", "origin_errors",
       "origin_finished", "origin_microseconds", "wait_microseconds", "saved_microseconds", "rendering",
       "queued", "long_waits", "memory_bytes", "disk_bytes"});
  // Its time is in milliseconds of the wall clock. `started` only tells processes apart.
  using Point = std::array<int64_t, columns.size()>;

  void add(const Point& point) {
    if (points_.size() == most_points) points_.pop_front();
    points_.push_back(point);
  }

  Json since(int64_t time) const {
    Json points = Json::array();
    for (const Point& point : points_) {
      if (point.front() > time) points.push_back(point);
    }
    return {{"columns", columns}, {"points", std::move(points)}};
  }

 private:
  static constexpr size_t most_points = 3600;
  std::deque<Point> points_;
};

}  // namespace herdless::admin
