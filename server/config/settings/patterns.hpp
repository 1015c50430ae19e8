#pragma once

#include "config/yaml/yaml_value.hpp"
#include "policy/routing/match.hpp"

// Names and patterns. The forms of other tools, which would match something else here, are refused.
namespace herdless::config {

using ReadItem = std::string (*)(const Value&);
policy::Names read_list(const Value& list, ReadItem read_item);

// Of a parameter, a header or a cookie.
std::string read_name(const Value& value);
std::string read_key_header(const Value& value);
std::string read_path(const Value& value);
std::string read_host(const Value& value);

}  // namespace herdless::config
