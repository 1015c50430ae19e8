#include "app/yaml_value.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "app/config.hpp"
#include "app/units.hpp"

namespace herdless::app {
namespace {

constexpr int max_merges = 100;  // into one mapping

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (http::to_lower(letter) == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

std::string list_of(const std::vector<std::string_view>& words) {
  std::string out;
  for (size_t i = 0; i < words.size(); ++i)
    append(out, i == 0 ? "" : i + 1 == words.size() ? " or " : ", ", words[i]);
  return out;
}

std::string suggestion(std::string_view typed, const std::vector<std::string_view>& words) {
  typed = typed.substr(0, 64);
  const std::string_view nearest = *std::min_element(words.begin(), words.end(), [&](auto a, auto b) {
    return edit_distance(typed, a) < edit_distance(typed, b);
  });
  const bool close = edit_distance(typed, nearest) <= std::max<size_t>(2, typed.size() / 3);
  return close ? concat("did you mean `", nearest, "`?") : concat("expected ", list_of(words));
}

}  // namespace

bool Value::is(std::string_view word) const {
  return node_.IsScalar() && http::iequals(text(), word);
}

std::string Value::text(std::string_view expected) const {
  if (!node_.IsScalar()) fail_expecting(expected);
  std::string out;
  std::string_view rest = node_.Scalar();
  for (size_t start = rest.find("${"); start != std::string_view::npos; start = rest.find("${")) {
    const size_t end = rest.find('}', start);
    if (end == std::string_view::npos) fail("`${` has no closing `}`");
    const std::string name(rest.substr(start + 2, end - start - 2));
    const char* variable = std::getenv(name.c_str());
    if (variable == nullptr) fail(concat("the environment variable ", name, " is not set"));
    append(out, rest.substr(0, start), variable);
    rest.remove_prefix(end + 1);
  }
  out.append(rest);
  if (std::any_of(out.begin(), out.end(), [](char c) { return static_cast<unsigned char>(c) < ' '; })) {
    fail("holds a line break or another control character");
  }
  return std::string(http::trim(out));
}

bool Value::boolean() const {
  if (is("true") || is("on") || is("yes")) return true;
  if (!is_off()) fail_expecting("true or false");
  return false;
}

size_t Value::count(size_t least, size_t most) const {
  const std::string expected = concat("a whole number from ", least, " to ", most);
  const uint64_t value = parsed(http::parse_decimal, expected);
  if (value < least || value > most) fail_expecting(expected);
  return value;
}

size_t Value::count_or_auto(size_t most) const {
  if (is("auto")) return 0;
  const uint64_t value = http::parse_decimal(text("auto or a number")).value_or(0);
  if (value < 1 || value > most) fail_expecting(concat("auto, or a whole number from 1 to ", most));
  return value;
}

double Value::number(double least, double most) const {
  const std::string expected =
      concat("a number from ", format_number(least), " to ", format_number(most), ", such as 1.5");
  const double value = parsed(parse_number, expected);
  if (value < least || value > most) fail_expecting(expected);
  return value;
}

double Value::share() const {
  return parsed(parse_share, "a percentage from 0% to 100%");
}

Duration Value::duration(Duration least) const {
  const Duration value =
      parsed(parse_duration, "a duration such as 500ms, 30s, 1.5m or 1h30m, up to 30 years");
  if (value < least) fail_expecting("at least " + format_duration(least));
  return value;
}

size_t Value::size(size_t least, size_t most) const {
  const uint64_t value = parsed(parse_size, "a size such as 64KiB, 256MB or 1.5 GiB");
  if (value < least || value > most)
    fail_expecting(concat("a size from ", format_size(least), " to ", format_size(most)));
  return value;
}

size_t Value::choice(const std::vector<std::string_view>& words) const {
  const auto found =
      std::find_if(words.begin(), words.end(), [&](std::string_view word) { return is(word); });
  if (found == words.end()) fail_expecting(list_of(words));
  return static_cast<size_t>(found - words.begin());
}

std::vector<Value> Value::items(size_t most) const {
  if (node_.IsNull()) fail_expecting("a list; write [] for an empty one");
  if (!node_.IsSequence()) return {*this};
  if (node_.size() > most) fail(concat("has more than ", most, " items"));
  std::vector<Value> all;
  for (const YAML::Node& item : node_) {
    all.emplace_back(source_, item, concat(key_, '[', all.size(), ']'),
                     item.IsNull() ? line_ : item.Mark().line + 1);
  }
  return all;
}

std::string Value::describe(std::string_view problem) const {
  if (const auto flag = source_.flag_names.find(key_); flag != source_.flag_names.end()) {
    return concat(flag->second, ": ", problem);
  }
  return concat(source_.file, ':', line_, ": ", key_, key_.empty() ? "" : ": ", problem);
}

void Value::fail(std::string_view problem) const {
  throw ConfigError(describe(problem));
}

void Value::fail_expecting(std::string_view expected) const {
  // The text as it was written, so that no secret from the environment is shown.
  const std::string found = node_.IsScalar()     ? concat('`', node_.Scalar().substr(0, 80), '`')
                            : node_.IsSequence() ? "a list"
                            : node_.IsMap()      ? "a mapping"
                                                 : "nothing";
  fail(concat("expected ", expected, ", found ", found));
}

Mapping::Mapping(const Value& value) : value_(value) {
  if (value.node_.IsNull()) return;
  if (!value.is_mapping()) value.fail_expecting("`key: value` lines");
  collect(value.node_, 0);
}

// The first to name a key wins, so a mapping's own keys are collected before those of its merges.
void Mapping::collect(const YAML::Node& node, int depth) {
  if (!node.IsMap()) value_.fail("`<<` takes a mapping, or a list of mappings");
  if (depth > 0 && ++merges_ > max_merges) value_.fail(concat("has more than ", max_merges, " merges"));
  std::map<std::string, int> lines;
  std::vector<YAML::Node> merged;
  for (const auto& member : node) {
    const std::string& name = member.first.Scalar();
    const Value value(value_.source_, member.second, path_of(name), member.first.Mark().line + 1);
    // Such a key is a value that has run into its key, or out of its quotes, and may be a password.
    if (name.find_first_of(":@") != std::string::npos) {
      Value(value_.source_, node, value_.key_, value.line_)
          .fail("a colon needs a space after it, and a URL inside { } needs quotes");
    }
    if (name == "<<" && member.second.IsSequence()) {
      for (const YAML::Node& item : member.second) merged.push_back(item);
    } else if (name == "<<") {
      merged.push_back(member.second);
    } else if (const auto [earlier, is_new] = lines.emplace(name, value.line_); is_new) {
      members_.emplace(name, value);
    } else {
      value.fail(concat("is set twice; the first is on line ", earlier->second));
    }
  }
  for (const YAML::Node& other : merged) collect(other, depth + 1);
}

std::string Mapping::path_of(std::string_view name) const {
  return concat(value_.key_, value_.key_.empty() ? "" : ".", name);
}

void Mapping::read(const std::vector<Key>& keys) const {
  std::vector<std::string_view> names;
  for (const Key& key : keys) {
    names.push_back(key.name);
    value_.source_.known_keys.insert(path_of(key.name));
  }
  for (const auto& [name, value] : members_) {
    const bool holds_anchors = value_.key_.empty() && name.starts_with("x-");
    if (!holds_anchors && std::find(names.begin(), names.end(), name) == names.end()) {
      value.fail("unknown key; " + suggestion(name, names));
    }
  }
  for (const Key& key : keys) {
    if (const auto member = members_.find(key.name); member != members_.end()) key.read(member->second);
  }
}

}  // namespace herdless::app
