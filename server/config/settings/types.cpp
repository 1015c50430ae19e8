#include "config/settings/types.hpp"

#include <algorithm>

namespace herdless::config {
namespace {

void read_section(const std::vector<Setting>& keys, std::string_view short_for, const Value& value) {
  if (!short_for.empty() && !value.is_mapping()) {
    std::ranges::find(keys, short_for, &Setting::name)->type.read(value);
  } else {
    std::vector<std::string_view> names;
    std::ranges::transform(keys, std::back_inserter(names), &Setting::name);
    const Value::Members members = value.members_among(names);
    for (const Setting& setting : keys) {
      if (const auto member = members.find(setting.name); member != members.end())
        setting.type.read(member->second);
    }
  }
  for (const Setting& setting : keys) {
    if (setting.initial.kind == Initial::Kind::required && !setting.type.show())
      value.fail(concat("needs a value for `", setting.name, '`'));
  }
}

}  // namespace

Type flag(bool& field) {
  const auto read = [&field](const Value& value) {
    field = value.is_on();
    if (!field && !value.is_off()) value.fail_expecting("true or false");
  };
  return {.read = read,
          .show = [&field] { return field ? "true" : "false"; },
          .json_types = {"boolean", "string"}};
}

Type count(size_t& field, size_t least, size_t most, std::string_view for_zero) {
  const auto read = [=, &field](const Value& value) {
    const bool is_zero = for_zero == "off" ? value.is_off() : !for_zero.empty() && value.is(for_zero);
    const std::string expected =
        concat(for_zero, for_zero.empty() ? "" : ", or ", "a whole number from ", least, " to ", most);
    field = is_zero ? 0 : value.parsed(http::parse_decimal, expected);
    if (!is_zero && (field < least || field > most)) value.fail_expecting(expected);
  };
  Type type{
      .read = read,
      .show = [=, &field] { return field == 0 && !for_zero.empty() ? std::string(for_zero) : concat(field); },
      .json_types = {"integer", "string"},
      .range = concat(least, " to ", most, for_zero.empty() ? "" : concat(", or `", for_zero, '`')),
      .bounds = {{least, most}}};
  if (for_zero == "off") type.json_types.emplace_back("boolean");
  return type;
}

Type number_or_auto(double& field, double least, double most, double for_auto) {
  const std::string range = concat(format_number(least), " to ", format_number(most));
  const auto read = [=, &field](const Value& value) {
    const std::string expected = concat("a number from ", range, ", such as 1.5");
    field = value.is("auto") ? for_auto : value.parsed(parse_number, expected);
    if (!value.is("auto") && (field < least || field > most)) value.fail_expecting(expected);
  };
  return {.read = read,
          .show = [=, &field] { return field == for_auto ? "auto" : format_number(field); },
          .json_types = {"number", "string"},
          .range = range + ", or `auto`",
          .bounds = {{least, most}}};
}

Type share(double& field) {
  return {.read = [&field](const Value& v) { field = v.parsed(parse_share, "a percentage from 0% to 100%"); },
          .show = [&field] { return format_number(field * 100) + '%'; },
          .json_types = {"string", "number"},
          .range = "0% to 100%"};
}

Type size(size_t& field, size_t least, size_t most) {
  const std::string range = concat(format_size(least), " to ", format_size(most));
  const auto read = [=, &field](const Value& value) {
    field = value.parsed(parse_size, "a size such as 64KiB, 256MB or 1.5 GiB");
    if (field < least || field > most) value.fail_expecting("a size from " + range);
  };
  return {.read = read,
          .show = shown(field, format_size),
          .json_types = {"string", "integer"},
          .range = most < largest_size ? range
                   : least > 0         ? "from " + format_size(least)
                                       : "",
          .pattern = starts_with_a_number};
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

Type text(std::string& field, ReadItem read) {
  return {
      .read = [&field, read](const Value& value) { field = read != nullptr ? read(value) : value.text(); },
      .show = [&field] { return field.empty() ? std::nullopt : std::optional(field); }};
}

Type scalar(Read read, Show show) {
  return {.read = std::move(read), .show = std::move(show), .json_types = {"string", "integer", "boolean"}};
}

Type networks(std::vector<net::Network>& field) {
  const auto read = [&field](const Value& value) {
    field.push_back(value.parsed(net::Network::parse, "an address or a network such as 10.0.0.0/8"));
  };
  return list_of(scalar(read)).before([&field] { field.clear(); });
}

std::string read_file_name(const Value& value, std::string_view expected) {
  if (value.is("") || value.is_on()) value.fail_expecting(expected);
  return value.is_off() ? "" : value.text(expected);
}

net::CertificatePtr load_certificate(const Value& value, const net::Identity& files) {
  return value.attempt(
      [&] { return std::make_shared<net::Certificate>(files, net::Certificate::Texts::of(files)); });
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
