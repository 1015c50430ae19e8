#pragma once

#include <yaml-cpp/yaml.h>

#include <map>
#include <string>

namespace herdless::config {

// Where a document came from.
struct Source {
  // The end of an error message: that line, without its secrets and with what cannot be seen spelled out. It
  // stops after `last_shown`, where that is given.
  std::string quote(int number, std::string_view last_shown = {}) const;

  // From 1.
  std::string line(int number) const;

  std::string file;
  std::string_view text;
  std::map<std::string, std::string> flag_names;  // by key, where flags stand in for a file
};

// As a JSON string in ASCII. Bytes that are not UTF-8 become U+FFFD.
std::string escaped(std::string_view text);

// The one document in a file. Throws a ConfigError that shows the line.
YAML::Node parse_yaml(const Source& source);

}  // namespace herdless::config
