#pragma once

#include <yaml-cpp/yaml.h>

#include <optional>

#include "policy/routing/patterns.hpp"

namespace herdless::advice {

// Returns YAML that the loader reads back as this text.
std::string yaml_text(std::string_view text);
std::string yaml_list(const policy::Names& names);
// Escapes whatever the loader would take for a wildcard, a variable, a list or a regular expression.
std::string as_a_pattern(std::string_view path);
// Returns the node on one line, with its values as they were written.
std::string in_flow_style(const YAML::Node& node);

// Changes a file's text by whole lines, so that its comments, its order and its `${NAME}` stay. Only a
// mapping in flow style that has to change is written anew.
class YamlEditor {
 public:
  using Path = std::vector<std::string>;

  explicit YamlEditor(std::string_view text);
  std::string text() const;
  // The result is undefined if the key is not written.
  YAML::Node at(const Path& path) const;

  // A comment may have several lines.
  void set(const Path& path, const std::string& yaml, std::string_view comment);
  void add_to_list(const Path& path, const policy::Names& names, std::string_view comment);
  // Inserts the route before that item, or else at the end.
  void add_route(std::optional<size_t> before, const std::string& yaml, std::string_view comment);

 private:
  struct Key {
    size_t line;
    size_t column;
  };

  std::optional<Key> key_at(const Path& path) const;
  // The line after the last of its value.
  size_t end_of(Key key) const;
  bool is_own_block(const YAML::Node& value, Key key) const;
  // Rewrites the mapping or list at this path in block style, unless it is empty.
  void unfold(const Path& path);
  // Replaces the key and its value, or else appends them to the mapping, which must be in block style.
  void put(const Path& path, std::string_view comment, const std::vector<std::string>& lines);
  void replace(size_t first, size_t end, size_t indent, std::string_view comment,
               const std::vector<std::string>& lines);

  std::vector<std::string> lines_;
};

}  // namespace herdless::advice
