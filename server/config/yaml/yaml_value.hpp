#pragma once

#include <yaml-cpp/yaml.h>

#include <functional>
#include <map>
#include <optional>

#include <string>
#include <vector>

#include "config/yaml/yaml_text.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::config {

// One value of the document. Every reading either gives what was asked for, or throws a ConfigError that
// names the file, the line, the key and what was expected.
class Value {
 public:
  static constexpr size_t largest_size = size_t{1} << 50U;
  static constexpr size_t most_items = 1000;

  Value(const Source& source, const YAML::Node& node, std::string key, int line)
      : source_(source), node_(node), key_(std::move(key)), line_(line) {}

  bool is_mapping() const { return node_.IsMap(); }
  bool is(std::string_view word) const;
  bool is_on() const { return is("on") || is("true") || is("yes"); }
  bool is_off() const { return is("off") || is("false") || is("no"); }

  // With `${NAME}` replaced from the environment.
  std::string text(std::string_view expected = "text") const;
  bool boolean() const;
  size_t count(size_t least, size_t most, std::string_view for_zero) const;
  double number(double least, double most) const;
  double share() const;
  Duration duration(Duration least = 0s) const;
  size_t size(size_t least, size_t most = largest_size) const;
  size_t choice(const std::vector<std::string_view>& words) const;
  // A list, or a single item that stands for a list of one.
  std::vector<Value> items(size_t most = most_items) const;
  // Of a mapping whose keys are the user's own.
  std::map<std::string, Value, std::less<>> members() const;
  // Nothing if this is no mapping, or lacks the key.
  std::optional<Value> member(std::string_view name) const;

  template <typename Parse>
  auto parsed(const Parse& parse, std::string_view expected) const {
    const auto result = parse(text(expected));
    if (!result) fail_expecting(expected);
    return *result;
  }

  std::string describe(std::string_view problem) const;
  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  friend class Mapping;

  bool runs_past_its_line() const;
  // The line is shown only up to the end of `last_shown`, where that is given.
  [[noreturn]] void fail_showing(std::string_view problem, std::string_view last_shown) const;
  const Source& source_;
  const YAML::Node node_;
  std::string key_;
  int line_;
};

// The keys of one mapping, with `<<` merges applied.
class Mapping {
 public:
  using Reader = std::function<void(const Value&)>;
  struct Key {
    std::string_view name;
    Reader read;
  };

  explicit Mapping(const Value& value);

  // Refuses any key that is not listed, and then reads those that are there, in the order of the list.
  void read(const std::vector<Key>& keys) const;

 private:
  friend class Value;

  void collect(const YAML::Node& node, int depth);
  std::string path_of(std::string_view name) const;

  const Value& value_;
  std::map<std::string, Value, std::less<>> members_;
  int merges_ = 0;
};

}  // namespace herdless::config
