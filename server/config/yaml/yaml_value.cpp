#include "config/yaml/yaml_value.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "config/config.hpp"
#include "config/settings/units.hpp"

namespace herdless::config {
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

size_t count_words(std::string_view text) {
  size_t words = 0;
  while (!text.empty()) words += http::take_until(text, ' ').empty() ? 0 : 1;
  return words;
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

// YAML turns the line break into a space, so only the number of words shows it.
bool Value::runs_past_its_line() const {
  const size_t words = count_words(node_.Scalar());
  if (words < 2 || source_.text.empty()) return false;
  const std::string line = source_.line(node_.Mark().line + 1);
  const std::string_view rest =
      std::string_view(line).substr(std::min<size_t>(node_.Mark().column, line.size()));
  return !rest.starts_with('>') && !rest.starts_with('|') && words > count_words(rest);
}

std::string Value::text(std::string_view expected) const {
  if (!node_.IsScalar()) fail_expecting(expected);
  std::string out;
  if (runs_past_its_line())
    fail("runs on past the end of its line; is a quote not closed, or a colon missing?");
  std::string_view rest = node_.Scalar();
  if (rest.ends_with('\n')) rest.remove_suffix(1);  // as text that is folded with `>` does
  for (size_t start = rest.find("${"); start != std::string_view::npos; start = rest.find("${")) {
    const size_t end = rest.find('}', start);
    if (end == std::string_view::npos) fail("`${` has no closing `}`");
    const std::string_view inside = rest.substr(start + 2, end - start - 2);
    const size_t dash = inside.find(":-");
    const std::string name(inside.substr(0, dash));
    const char* variable = std::getenv(name.c_str());
    const bool takes_default = dash != std::string_view::npos && (variable == nullptr || *variable == '\0');
    if (variable == nullptr && !takes_default) fail(concat("the environment variable ", name, " is not set"));
    append(out, rest.substr(0, start), takes_default ? inside.substr(dash + 2) : variable);
    rest.remove_prefix(end + 1);
  }
  out.append(rest);
  // No file would mean these, and a cookie or a path that silently matched nothing could share a personal
  // page.
  if (std::any_of(out.begin(), out.end(), [](char c) { return static_cast<unsigned char>(c) < ' '; }))
    fail("holds a line break or another control character");
  const std::string written = escaped(node_.Scalar());
  const bool is_quoted = node_.Tag() == "!";
  const bool is_typeset =
      written.find("\\u00a0") != std::string::npos || (written.starts_with("\"\\u201") && written[6] >= '8');
  if ((is_typeset && !is_quoted) || written.find("\\ufffd") != std::string::npos)
    fail("holds a curly quote, a no-break space or a byte that is not UTF-8");
  return std::string(http::trim(out));
}

bool Value::boolean() const {
  if (is_on()) return true;
  if (!is_off()) fail_expecting("true or false");
  return false;
}

size_t Value::count(size_t least, size_t most, std::string_view for_zero) const {
  if (for_zero == "off" ? is_off() : !for_zero.empty() && is(for_zero)) return 0;
  const std::string expected =
      concat(for_zero, for_zero.empty() ? "" : ", or ", "a whole number from ", least, " to ", most);
  const uint64_t value = parsed(http::parse_decimal, expected);
  if (value < least || value > most) fail_expecting(expected);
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

std::map<std::string, Value, std::less<>> Value::members() const {
  return Mapping(*this).members_;
}

std::optional<Value> Value::member(std::string_view name) const {
  if (!is_mapping()) return std::nullopt;
  const Mapping mapping(*this);
  const auto found = mapping.members_.find(name);
  return found != mapping.members_.end() ? std::optional(found->second) : std::nullopt;
}

std::string Value::describe(std::string_view problem) const {
  if (const auto flag = source_.flag_names.find(key_); flag != source_.flag_names.end()) {
    return concat(flag->second, ": ", problem);
  }
  return concat(source_.file, ':', line_, ": ", key_, key_.empty() ? "" : ": ", problem);
}

void Value::fail(std::string_view problem) const {
  // Text may stand on a line below its key's.
  const int line = node_.IsScalar() ? std::max(line_, node_.Mark().line + 1) : line_;
  Value(source_, node_, key_, line).fail_showing(problem, {});
}

void Value::fail_showing(std::string_view problem, std::string_view last_shown) const {
  throw ConfigError(describe(problem) + source_.quote(line_, last_shown));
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
  // The text is not repeated, since it may be a secret that has run into its key.
  if (!value.is_mapping()) value.fail("expected `key: value` lines, with a space after each colon");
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
  names.reserve(keys.size());
  for (const Key& key : keys) names.push_back(key.name);
  for (const auto& [name, value] : members_) {
    const bool holds_anchors = value_.key_.empty() && name.starts_with("x-");
    if (!holds_anchors && std::find(names.begin(), names.end(), name) == names.end()) {
      // Its value may be a secret under a misspelt name.
      value.fail_showing("unknown key; " + suggestion(name, names), name);
    }
  }
  for (const Key& key : keys) {
    if (const auto member = members_.find(key.name); member != members_.end()) key.read(member->second);
  }
}

}  // namespace herdless::config
