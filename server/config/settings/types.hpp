#pragma once

#include "config/settings/patterns.hpp"
#include "config/settings/setting.hpp"
#include "net/address.hpp"
#include "net/certificate.hpp"
#include "policy/sharing/cookie_names.hpp"

// The types of the table. Each refers to its field, which must outlive it.
namespace herdless::config {

using Read = std::function<void(const Value&)>;

constexpr size_t kib = 1024;
constexpr size_t largest_size = size_t{1} << 50U;

Type flag(bool& field);
// If `for_zero` is given, that word is allowed too, and is stored as 0.
Type count(size_t& field, size_t least, size_t most, std::string_view for_zero = {});
// The word `auto` is stored as `for_auto`.
Type number_or_auto(double& field, double least, double most, double for_auto);
Type share(double& field);
Type size(size_t& field, size_t least, size_t most = largest_size);
Type duration(Duration& field, Duration least = 0s);
Type duration(std::optional<Duration>& field, Duration least = 0s);
// The word `off` is allowed too, and leaves the field unset.
Type or_off(Type duration, std::optional<Duration>& field);
// Empty text counts as not set.
Type text(std::string& field, std::string (*read)(const Value&) = nullptr);
// For values that the other types do not cover. A route's key and a required key need `show`.
Type scalar(Read read, std::function<std::optional<std::string>()> show = nullptr);

// The words are in the order of the enum.
template <typename Enum>
Type choice(Enum& field, const std::vector<std::string_view>& words) {
  return {.read = [&field, words](const Value& value) { field = static_cast<Enum>(value.choice(words)); },
          .show = [&field, words] { return std::string(words.at(static_cast<size_t>(field))); },
          .choices = words};
}

// Lists of the names of parameters, headers or cookies.
Type names(policy::Names& field, ReadItem read_item = read_name);
Type names(std::optional<policy::Names>& field);
Type names(policy::CookiePatterns& field);
// A key that adds to the list of another, which is read before it.
Type more_of(const Type& list);
Type networks(std::vector<net::Network>& field);

// Returns an empty name for `off`.
std::string read_file_name(const Value& value, std::string_view expected);
net::CertificatePtr load_certificate(const Value& value, const net::Identity& files);

// Returns `names`, followed by those of `more` that it lacks.
policy::Names union_of(policy::Names names, const policy::Names& more);
std::string bracketed(const policy::Names& list);
std::string in_canonical_order(policy::Names list);

// A section's keys are read in this order, whatever their order in the file.
Type section(Keys keys, std::string_view short_for = {});
// A single item may stand for a list of one.
Type list_of(Type item, size_t most = Value::most_items);

}  // namespace herdless::config
