#pragma once

#include "config/yaml/yaml_value.hpp"
#include "policy/routing/match.hpp"

// Reads names and patterns. The syntax of other tools, such as regular expressions, is refused, because it
// would silently match something else here.
namespace herdless::config {

using ReadItem = std::string (*)(const Value&);

// Reads the name of a parameter, a header or a cookie.
std::string read_name(const Value& value);
std::string read_key_header(const Value& value);
std::string read_path(const Value& value);
std::string read_host(const Value& value);

}  // namespace herdless::config
