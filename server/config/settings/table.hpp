#pragma once

#include "config/config.hpp"
#include "config/settings/setting.hpp"

namespace herdless::config {

// All settings, bound to a draft configuration that starts with the defaults. A table reads only one file.
class Table {
 public:
  Table();
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  Config read(const Source& source, const YAML::Node& document);
  Config finish();

  policy::Route route;  // the route that is being read, or else the defaults
  Type route_settings;  // bound to `route`
  Type root;

 private:
  Type listeners();
  Type origin_section();
  Type preset_name();
  Type purge_section();
  Type cache_section();
  Type disk_section();
  Type limits_section();
  Type admin_section();
  Type fleet_section();
  Type log_section();
  Type route_section();
  Type route_list();
  Type warm_list();

  // These are in table_reading.cpp, as are read() and finish().
  void read_preset();
  void finish_defaults(const Value& written);
  void begin_routes();
  void read_route(const Value& written);
  void add_route();

  Config draft_;
  origin::Settings origin_;  // the origin of `route`
  Type route_keys_;          // of an item of `routes`
  size_t routes_read_ = 0;
  Type purge_keys_;
  Source preset_source_;
  std::optional<Value> preset_defaults_;
  std::vector<Value> preset_routes_;
  policy::Names preset_additions_;
  policy::Route inherited_route_;
  origin::Settings inherited_origin_;
  // The item of each list that is being read.
  std::optional<net::Address> address_;
  Listen listen_;
  net::Identity identity_;
  proxy::WarmItem warm_;
};

}  // namespace herdless::config
