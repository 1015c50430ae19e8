#include "config/settings/types.hpp"

#include <algorithm>

#include "config/settings/units.hpp"
#include "http/text/text.hpp"

namespace herdless::config {
namespace {

constexpr std::string_view starts_with_a_number = R"(^[0-9.]|\$\{)";

template <typename Field>
Type duration_in(Field& field, Duration least) {
  return {.read = [&field, least](const Value& value) { field = value.duration(least); },
          .show =
              [&field] {
                const std::optional<Duration> kept = field;
                return kept ? std::optional(format_duration(*kept)) : std::nullopt;
              },
          .json_types = {"string", "number"},
          .range = least > 0s ? "from " + format_duration(least) : "",
          .pattern = starts_with_a_number};
}

template <typename Field>
Type names_in(Field& field, const std::function<const policy::Names*()>& kept,
              ReadItem read_item = read_name) {
  return {.read = [&field, read_item](const Value& value) { field = read_list(value, read_item); },
          .add =
              [&field, kept, read_item](const Value& value) {
                policy::Names all = kept() != nullptr ? *kept() : policy::Names();
                for (std::string& name : read_list(value, read_item)) {
                  if (std::ranges::count(all, name) == 0) all.push_back(std::move(name));
                }
                field = std::move(all);
              },
          .show = [kept] { return kept() != nullptr ? std::optional(bracketed(*kept())) : std::nullopt; },
          .canonical = [kept] { return kept() != nullptr ? in_canonical_order(*kept()) : "-"; },
          .is_list = true};
}

void read_section(const std::vector<Setting>& keys, std::string_view short_for, const Value& value) {
  if (!short_for.empty() && !value.is_mapping()) {
    std::ranges::find(keys, short_for, &Setting::name)->type.read(value);
  } else {
    std::vector<Mapping::Key> readers;
    readers.reserve(keys.size());
    for (const Setting& setting : keys) readers.push_back({setting.name, std::cref(setting.type.read)});
    Mapping(value).read(readers);
  }
  for (const Setting& setting : keys) {
    if (setting.initial.kind == Initial::Kind::required && !setting.type.show())
      value.fail(concat("needs a value for `", setting.name, '`'));
  }
}

}  // namespace

Type flag(bool& field) {
  return {.read = [&field](const Value& value) { field = value.boolean(); },
          .show = [&field] { return field ? "true" : "false"; },
          .json_types = {"boolean", "string"}};
}

Type count(size_t& field, size_t least, size_t most, std::string_view for_zero) {
  Type type{
      .read = [=, &field](const Value& value) { field = value.count(least, most, for_zero); },
      .show = [=, &field] { return field == 0 && !for_zero.empty() ? std::string(for_zero) : concat(field); },
      .json_types = {"integer", "string"},
      .range = concat(least, " to ", most, for_zero.empty() ? "" : concat(", or `", for_zero, '`')),
      .bounds = {{least, most}}};
  if (for_zero == "off") type.json_types.emplace_back("boolean");
  return type;
}

Type number(double& field, double least, double most) {
  return {.read = [=, &field](const Value& value) { field = value.number(least, most); },
          .show = [&field] { return format_number(field); },
          .json_types = {"number", "string"},
          .range = concat(format_number(least), " to ", format_number(most)),
          .bounds = {{least, most}}};
}

Type or_auto(Type number, double& field, double mark) {
  number.read = [&field, mark, read = number.read](const Value& value) {
    value.is("auto") ? void(field = mark) : read(value);
  };
  number.show = [&field, mark, show = number.show] { return field == mark ? "auto" : show(); };
  number.range += ", or `auto`";
  return number;
}

Type share(double& field) {
  return {.read = [&field](const Value& value) { field = value.share(); },
          .show = [&field] { return format_number(field * 100) + '%'; },
          .json_types = {"string", "number"},
          .range = "0% to 100%"};
}

Type size(size_t& field, size_t least, size_t most) {
  return {.read = [=, &field](const Value& value) { field = value.size(least, most); },
          .show = [&field] { return format_size(field); },
          .json_types = {"string", "integer"},
          .range = most < Value::largest_size ? concat(format_size(least), " to ", format_size(most))
                   : least > 0                ? "from " + format_size(least)
                                              : "",
          .pattern = starts_with_a_number};
}

Type duration(Duration& field, Duration least) {
  return duration_in(field, least);
}

Type duration(std::optional<Duration>& field, Duration least) {
  return duration_in(field, least);
}

Type or_off(Type duration, std::optional<Duration>& field) {
  duration.read = [&field, read = duration.read](const Value& value) {
    value.is("off") ? field.reset() : read(value);
  };
  duration.json_types.emplace_back("boolean");
  duration.range = "a time, or `off`";
  duration.pattern = R"(^[0-9.]|^off$|\$\{)";
  return duration;
}

Type text(std::string& field, std::string (*read)(const Value&)) {
  return {
      .read = [&field, read](const Value& value) { field = read != nullptr ? read(value) : value.text(); },
      .show = [&field] { return field.empty() ? std::nullopt : std::optional(field); }};
}

Type scalar(Read read, std::function<std::optional<std::string>()> show) {
  return {.read = std::move(read), .show = std::move(show), .json_types = {"string", "integer", "boolean"}};
}

Type names(policy::Names& field, ReadItem read_item) {
  return names_in(
      field, [&field] { return &field; }, read_item);
}

Type names(std::optional<policy::Names>& field) {
  return names_in(field, [&field] { return field ? &*field : nullptr; });
}

Type names(policy::CookiePatterns& field) {
  return names_in(field, [&field] { return &field.names(); });
}

Type more_of(const Type& list) {
  return {.read = list.add, .show = [] { return std::nullopt; }, .is_list = true};
}

std::string bracketed(const policy::Names& list) {
  std::string out;
  for (const std::string& name : list) append(out, out.empty() ? "" : ", ", name);
  return concat('[', out, ']');
}

std::string in_canonical_order(policy::Names list) {
  std::ranges::sort(list);
  std::string out = "[";
  for (const std::string& name : list) append(out, name, ',');
  return out;
}

Type section(std::vector<Setting> keys, std::string_view short_for) {
  const auto shared = std::make_shared<std::vector<Setting>>(std::move(keys));
  return {.read = [shared, short_for](const Value& value) { read_section(*shared, short_for, value); },
          .keys = shared,
          .short_for = short_for};
}

Type list_of(Type item, size_t most) {
  item.is_list = true;
  item.read = [read_item = item.read, most](const Value& value) {
    for (const Value& each : value.items(most)) read_item(each);
  };
  return item;
}

}  // namespace herdless::config
