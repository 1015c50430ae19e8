#pragma once

#include "app/config.hpp"
#include "app/yaml_value.hpp"

namespace herdless::app {

// Gives the path, once the file has proved usable.
std::string read_ca_file(const Value& value);

// Each reads over what is there, so that whatever is not written is inherited.
void read_origin(const Value& value, origin::Settings& origin);
void read_defaults(const Value& value, policy::Route& route, origin::Settings& origin);
void read_routes(const Value& value, const policy::Route& defaults, const origin::Settings& origin,
                 Config& config);

// Adds what is allowed but probably a mistake.
void add_warnings(const Value& value, const policy::Route& route, Config& config);

}  // namespace herdless::app
