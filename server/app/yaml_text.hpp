#pragma once

#include <yaml-cpp/yaml.h>

#include <string>

namespace herdless::app {

// The one document in a file. Throws a ConfigError that names the line and, where it can, the cause.
YAML::Node parse_yaml(const std::string& text, const std::string& file);

}  // namespace herdless::app
