#pragma once

#include "config/settings/setting.hpp"
#include "config/settings/units.hpp"
#include "net/certificate.hpp"

// The types of the table. Each refers to its field, which must outlive it.
namespace herdless::config {

using ReadItem = std::string (*)(const Value&);

constexpr size_t kib = 1024;
constexpr size_t largest_size = size_t{1} << 50U;
constexpr std::string_view starts_with_a_number = R"(^[0-9.]|\$\{)";

// Returns a Type::show that formats the field. If the field is optional and empty, it shows nothing.
template <typename Field, typename Format>
Show shown(const Field& field, Format format) {
  return [&field, format]() -> std::optional<std::string> {
    const auto& value = std::optional(field);
    return value ? std::optional<std::string>(std::invoke(format, *value)) : std::nullopt;
  };
}

Type flag(bool& field);
// If `for_zero` is given, that word is allowed too, and is stored as 0.
Type count(size_t& field, size_t least, size_t most, std::string_view for_zero = {});
// The word `auto` is stored as `for_auto`.
Type number_or_auto(double& field, double least, double most, double for_auto);
Type share(double& field);
Type size(size_t& field, size_t least, size_t most = largest_size);
// The field is a Duration, or an optional one.
template <typename Field>
Type duration(Field& field, Duration least = 0s) {
  const auto read = [&field, least](const Value& value) {
    field = value.parsed(parse_duration, "a duration such as 500ms, 30s, 1.5m or 1h30m, up to 30 years");
    if (field < least) value.fail_expecting("at least " + format_duration(least));
  };
  return {.read = read,
          .show = shown(field, format_duration),
          .json_types = {"string", "number"},
          .range = least > 0s ? "from " + format_duration(least) : "",
          .pattern = starts_with_a_number};
}
// The word `off` is allowed too, and leaves the field unset.
Type or_off(Type duration, std::optional<Duration>& field);
// Empty text counts as not set.
Type text(std::string& field, ReadItem read = nullptr);
// For values that the other types do not cover. A route's key and a required key need `show`.
Type scalar(Read read, Show show = nullptr);

// The words are in the order of the enum.
template <typename Enum>
Type choice(Enum& field, const std::vector<std::string_view>& words) {
  return {.read = [&field, words](const Value& value) { field = static_cast<Enum>(value.choice(words)); },
          .show = [&field, words] { return std::string(words.at(static_cast<size_t>(field))); },
          .choices = words};
}

Type networks(std::vector<net::Network>& field);

// Returns an empty name for `off`.
std::string read_file_name(const Value& value, std::string_view expected);
net::CertificatePtr load_certificate(const Value& value, const net::Identity& files);

// A section's keys are read in this order, whatever their order in the file.
Type section(Keys keys, std::string_view short_for = {});
// A single item may stand for a list of one.
Type list_of(Type item, size_t most = Value::most_items);

}  // namespace herdless::config
