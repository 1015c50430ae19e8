#pragma once

#include <string>
#include <string_view>
#include <vector>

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

}  // namespace herdless::admin
