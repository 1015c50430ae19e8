#pragma once

#include "config/config.hpp"
#include "config/yaml/yaml_value.hpp"

// What must hold between settings, once a section or an item has been read.
namespace herdless::config {

void check_listener(const Value& item, const Listen& listen, const Config& config);
void check_fleet(const Value& section, const fleet::Settings& fleet);
void settle_cache(const Value& section, cache::Settings& cache);
void settle_admin(const Value& section, AdminSettings& admin);
// One origin has one queue, however many routes lead to it.
void require_same_limits(const Value& route, const origin::Settings& own, const origin::Settings& other);
void settle_purge(const Value& section, proxy::PurgeSettings& purge);
// For `check`: throws for the files that a start could not write.
void check_surroundings(const Config& config);

}  // namespace herdless::config
