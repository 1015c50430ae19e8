#pragma once

#include <yaml-cpp/yaml.h>

#include <map>
#include <string>

namespace herdless::config {

// Where a document came from.
struct Source {
  // Returns the line for the end of an error message, with secrets masked and invisible characters escaped.
  // It stops after `last_shown`, if that is given.
  std::string quote(int number, std::string_view last_shown = {}) const;

  // Lines are numbered from 1.
  std::string line(int number) const;

  std::string file;
  std::string_view text;
  std::map<std::string, std::string> flag_names;  // by key, if the settings came from flags
};

// Returns the text as a JSON string in ASCII. Bytes that are not UTF-8 become U+FFFD.
std::string escaped(std::string_view text);

// Parses the file's only document. Throws a ConfigError that shows the line.
YAML::Node parse_yaml(const Source& source);

}  // namespace herdless::config
