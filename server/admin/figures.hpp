#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cache/store/store.hpp"
#include "observe/metrics.hpp"
#include "origin/admission/admission.hpp"
#include "proxy/site.hpp"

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

struct BusyPage {
  observe::PageCount count;
  size_t waiters = 0;
  std::optional<Duration> delta = {};  // both are empty if the page is not stored
  std::optional<Duration> time_left = {};
};

struct Reloaded {
  std::string error;  // set if the old configuration stays
  std::vector<std::string> needs_restart;
  size_t dropped = 0;
};

struct Figures {
  Time now;
  std::optional<std::pair<Time, Reloaded>> last_reload;
  std::vector<cache::PurgeLog::Item> purges;  // the latest
  std::shared_ptr<const proxy::Site> site;
  cache::Settings cache;
  std::vector<BusyPage> busiest;
  std::vector<Figure> process;
  std::vector<observe::RouteTotals> routes;
  std::vector<origin::Admission::Status> origins;
  std::vector<std::pair<std::string, int64_t>> certificates;  // each file, and its seconds left
  std::string own_node;                                       // empty outside a fleet
  std::vector<std::pair<std::string, std::string>> nodes;     // each one's id, and its describe_node()
};

std::string to_prometheus(const Figures& figures);
// Describes this node's load to the other nodes of the fleet.
std::string describe_node(const std::vector<Figure>& load);
std::string to_json(const Figures& figures);

}  // namespace herdless::admin
