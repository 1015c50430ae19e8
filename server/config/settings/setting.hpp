#pragma once

#include <memory>
#include <optional>

#include "config/yaml/yaml_value.hpp"

// What a row of the table of settings is made of.
namespace herdless::config {

struct Setting;

// A kind of value, bound to the place where it is kept. config/types.hpp has the common ones.
struct Type {
  // With more to do around each reading, such as checks between a section's keys.
  Type before(std::function<void()> prepare) const;
  Type then(std::function<void(const Value&)> finish) const;

  std::function<void(const Value&)> read;
  // For a list of names: reads more items, and keeps those that it has.
  std::function<void(const Value&)> add = nullptr;
  // What is kept, as `explain` prints it. Nothing while it is not set.
  std::function<std::optional<std::string>()> show = nullptr;
  // For the digest, where values that show differently mean the same.
  std::function<std::string()> canonical = nullptr;

  // For the schema and the manual. Numbers and switches may also be text, since `${NAME}` is.
  std::vector<std::string_view> json_types = {"string"};
  std::string range = {};
  std::optional<std::pair<double, double>> bounds = {};  // of a number
  std::string_view pattern = {};
  std::vector<std::string_view> choices = {};
  bool is_list = false;

  std::shared_ptr<std::vector<Setting>> keys = nullptr;  // of a section
  std::string_view short_for = {};                       // the key that a value alone stands for
};

// What holds while the key is not written: a default, as YAML, or else see unset() and required().
struct Initial {
  enum class Kind { section, by_default, unset, required };

  Initial() = default;
  Initial(const char* text) : Initial(std::string(text)) {}
  Initial(std::string text, Kind its_kind = Kind::by_default, std::string in_its_place = {})
      : kind(its_kind), yaml(std::move(text)), instead(std::move(in_its_place)) {}

  bool is_default() const { return kind == Kind::by_default; }

  Kind kind = Kind::section;
  std::string yaml;     // the default, or else an example
  std::string instead;  // in words
};

inline Initial unset(std::string example, std::string instead = {}) {
  return {std::move(example), Initial::Kind::unset, std::move(instead)};
}

inline Initial required(std::string example) {
  return {std::move(example), Initial::Kind::required, "required"};
}

// Whether a route's setting decides what a key stands for, or who may have its pages. Each must say.
enum class Sharing {
  undeclared,
  unaffected,
  affected,
  affected_in_0_1,  // as that, and release 0.1.0 gave it a place in the digest
};

struct Setting {
  std::string_view name;
  Type type;
  Initial initial;
  std::string_view help;  // Markdown; its first sentence should stand alone
  Sharing sharing = Sharing::undeclared;

  bool is_repeat = false;  // of a row that stands elsewhere in the table
  std::string canonical_default = {};

  std::string canonical() const {
    return type.canonical ? type.canonical() : type.show().value_or("not set");
  }
};

void apply_defaults(const Type& section);

// Visits each that is no repeat, a section before its keys. A path is like `listen[].address`.
void for_each_setting(const Type& section,
                      const std::function<void(const std::string&, const Setting&)>& visit,
                      const std::string& prefix = "");

}  // namespace herdless::config
