#pragma once

#include <deque>

#include "admin/json.hpp"

namespace herdless::admin {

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
