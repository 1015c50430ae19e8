#pragma once

#include "config/settings/patterns.hpp"
#include "config/settings/setting.hpp"
#include "policy/sharing/cookie_names.hpp"

// The types of the table. Each refers to its field, which must outlive it.
namespace herdless::config {

using Read = std::function<void(const Value&)>;

Type flag(bool& field);
// With `for_zero`, that word is allowed too, and is kept as 0.
Type count(size_t& field, size_t least, size_t most, std::string_view for_zero = {});
Type number(double& field, double least, double most);
// The word `auto` is allowed too, and is kept as `mark`.
Type or_auto(Type number, double& field, double mark);
Type share(double& field);
Type size(size_t& field, size_t least, size_t most = Value::largest_size);
Type duration(Duration& field, Duration least = 0s);
Type duration(std::optional<Duration>& field, Duration least = 0s);
// The word `off` is allowed too, and leaves the field unset.
Type or_off(Type duration, std::optional<Duration>& field);
// An empty one counts as not set.
Type text(std::string& field, std::string (*read)(const Value&) = nullptr);
// For what the others do not cover. `show` is needed for a route's key, and for one that is required.
Type scalar(Read read, std::function<std::optional<std::string>()> show = nullptr);

// The words are in the order of the enum.
template <typename Enum>
Type choice(Enum& field, const std::vector<std::string_view>& words) {
  return {.read = [&field, words](const Value& value) { field = static_cast<Enum>(value.choice(words)); },
          .show = [&field, words] { return std::string(words.at(static_cast<size_t>(field))); },
          .choices = words};
}

// Of parameters, headers or cookies.
Type names(policy::Names& field, ReadItem read_item = read_name);
Type names(std::optional<policy::Names>& field);
Type names(policy::CookiePatterns& field);
// A key that adds to the list of another, which is read before it.
Type more_of(const Type& list);
std::string bracketed(const policy::Names& list);
std::string in_canonical_order(policy::Names list);

// Its keys are read in this order, whatever the file's.
Type section(std::vector<Setting> keys, std::string_view short_for = {});
// A single item may stand for a list of one.
Type list_of(Type item, size_t most = Value::most_items);

}  // namespace herdless::config
