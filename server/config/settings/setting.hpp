#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "config/yaml/yaml_value.hpp"

// The parts of a row of the table of settings.
namespace herdless::config {

struct Setting;
using Read = std::function<void(const Value&)>;
using Show = std::function<std::optional<std::string>()>;

// A kind of value, bound to the field that stores it. types.hpp has the common ones.
struct Type {
  // These return the type with a step added before or after each read, such as a check between a section's
  // keys.
  Type before(std::function<void()> prepare) const;
  Type then(Read finish) const;

  Read read;
  // For a list of names: adds items to the list.
  Read add = nullptr;
  // Returns the value as `explain` prints it, or nothing if it is not set.
  Show show = nullptr;
  // Returns the value for the digest. It is needed where values that print differently mean the same.
  std::function<std::string()> canonical = nullptr;

  // For the schema and the manual. Numbers and switches may also be text, since `${NAME}` is.
  std::vector<std::string_view> json_types = {"string"};
  std::string range = {};
  std::optional<std::pair<double, double>> bounds = {};  // of a number
  std::string_view pattern = {};
  std::vector<std::string_view> choices = {};
  bool is_list = false;

  std::shared_ptr<std::vector<Setting>> keys = nullptr;  // of a section
  std::string_view short_for = {};                       // the key that gets a value written without a key
};

// What applies while the key is not written: a default in YAML, or the result of unset() or required().
struct Initial {
  enum class Kind { section, by_default, unset, required };

  Initial() = default;
  Initial(const char* text) : Initial(std::string(text)) {}
  Initial(std::string text, Kind initial_kind = Kind::by_default, std::string description = {})
      : kind(initial_kind), yaml(std::move(text)), instead(std::move(description)) {}

  bool is_default() const { return kind == Kind::by_default; }

  Kind kind = Kind::section;
  std::string yaml;     // the default, or else an example
  std::string instead;  // what applies if it is unset, in words
};

inline Initial unset(std::string example, std::string instead = {}) {
  return {std::move(example), Initial::Kind::unset, std::move(instead)};
}

inline Initial required(std::string example) {
  return {std::move(example), Initial::Kind::required, "required"};
}

// Whether a route's setting affects what a cache key means, or who may get its pages. Each setting must say.
enum class Sharing {
  undeclared,
  unaffected,
  affected,
  affected_in_0_1,  // like `affected`, and it has a fixed place in the digest of 0.1.0
};

struct Setting {
  std::string_view name;
  Type type;
  Initial initial = {};
  std::string_view help = {};  // Markdown; its first sentence should stand alone
  Sharing sharing = Sharing::undeclared;

  bool is_repeat = false;  // the same row appears elsewhere in the table
  std::string canonical_default = {};

  std::string canonical() const {
    return type.canonical ? type.canonical() : type.show().value_or("not set");
  }
};

using Keys = std::vector<Setting>;

void apply_defaults(const Type& section);

// Visits each setting that is not a repeat, and a section before its keys. A path looks like
// `listen[].address`.
void for_each_setting(const Type& section,
                      const std::function<void(const std::string&, const Setting&)>& visit,
                      const std::string& prefix = "");

}  // namespace herdless::config
