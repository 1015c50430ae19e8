#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "config/yaml/yaml_text.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::config {

// One value of the document. Each method either returns what was asked for, or throws a ConfigError that
// names the file, the line, the key and what was expected.
class Value {
 public:
  using Members = std::map<std::string, Value, std::less<>>;
  static constexpr size_t most_items = 1000;

  Value(const Source& source, const YAML::Node& node, std::string key, int line)
      : source_(source), node_(node), key_(std::move(key)), line_(line) {}

  bool is_mapping() const { return node_.IsMap(); }
  bool is(std::string_view word) const;
  bool is_on() const { return is("on") || is("true") || is("yes"); }
  bool is_off() const { return is("off") || is("false") || is("no"); }

  // Returns the text, with `${NAME}` replaced from the environment.
  std::string text(std::string_view expected = "text") const;

  size_t choice(const std::vector<std::string_view>& words) const;
  // A list, or a single item that stands for a list of one.
  std::vector<Value> items(size_t most = most_items) const;
  // Returns the members of a mapping, with `<<` merges applied.
  Members members() const;
  // The same, but it refuses a key that is not one of `names`.
  Members members_among(const std::vector<std::string_view>& names) const;
  // Returns nothing if this is not a mapping, or lacks the key.
  std::optional<Value> member(std::string_view name) const;

  template <typename Parse>
  auto parsed(const Parse& parse, std::string_view expected) const {
    const auto result = parse(text(expected));
    if (!result) fail_expecting(expected);
    return *result;
  }

  // Calls `work`, and reports an error that it throws as an error in this value.
  template <typename Work>
  auto attempt(const Work& work) const {
    try {
      return work();
    } catch (const std::runtime_error& error) {
      fail(error.what());
    }
  }

  std::string describe(std::string_view problem) const;
  [[noreturn]] void fail(std::string_view problem) const;
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  void collect_members(const YAML::Node& node, Members& members, int& merges) const;

  bool runs_past_its_line() const;

  const Source& source_;
  const YAML::Node node_;
  std::string key_;
  int line_;
};

}  // namespace herdless::config
