#pragma once

#include "config/config.hpp"
#include "config/yaml/yaml_value.hpp"

// Warnings about settings that are allowed, but may show one person's page to another or are probably
// mistakes.
namespace herdless::config {

// Checks the settings in which `route` differs from `inherited`.
void warn_of_settings(const Value& value, const policy::Route& route, const policy::Route& inherited,
                      Config& config);
// Checks whether the route removes any of a preset's protections.
void warn_of_overrides(const Value& value, const policy::Route& route, const policy::Route& preset,
                       Config& config);
// Call it before the route is added.
void warn_of_match(const Value& value, const policy::Match& match, Config& config);

}  // namespace herdless::config
