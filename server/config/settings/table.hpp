#pragma once

#include "config/config.hpp"
#include "config/settings/setting.hpp"

namespace herdless::config {

// Every setting, bound to a draft that starts with the defaults. It serves for one file.
class Table {
 public:
  Table();
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  Config read(const Source& source, const YAML::Node& document);
  Config finish();

  policy::Route route;  // the one that is being read, or else the defaults
  Type route_settings;  // bound to it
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

  // config/table_reading.cpp has these, and the two above that read and finish.
  void take_preset();
  void settle_defaults(const Value& written);
  void begin_routes();
  void take_route(const Value& written);
  void name_route();
  void add_route();

  Config draft_;
  origin::Settings origin_;  // as `route`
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
