#pragma once

#include "config/config.hpp"
#include "config/yaml/yaml_value.hpp"

// What is allowed, but may show one person's page to another or is probably a mistake.
namespace herdless::config {

// Of what `route` changes of `inherited`.
void warn_of_settings(const Value& value, const policy::Route& route, const policy::Route& inherited,
                      Config& config);
// Of what it takes away from a preset's protection.
void warn_of_overrides(const Value& value, const policy::Route& route, const policy::Route& preset,
                       Config& config);
// Call it before the route is added.
void warn_of_match(const Value& value, const policy::Match& match, Config& config);

void warn_of_disk(const Value& cache, Config& config);

}  // namespace herdless::config
