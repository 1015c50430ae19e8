#include "config/yaml/yaml_value.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "config/config.hpp"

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
  const auto distance = [&](std::string_view word) { return edit_distance(typed, word); };
  const std::string_view nearest = std::ranges::min(words, {}, distance);
  const bool close = distance(nearest) <= std::max<size_t>(2, typed.size() / 3);
  return close ? concat("did you mean `", nearest, "`?") : concat("expected ", list_of(words));
}

}  // namespace

bool Value::is(std::string_view word) const {
  return node_.IsScalar() && http::iequals(text(), word);
}

// YAML turns a line break into a space, so only the number of words reveals one.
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
  // These characters are always mistakes, and a cookie or a path that silently matched nothing could share a
  // personal page.
  if (std::any_of(out.begin(), out.end(), [](char c) { return static_cast<unsigned char>(c) < ' '; }))
    fail("holds a line break or another control character");
  const std::string written = escaped(node_.Scalar());
  const bool is_quoted = node_.Tag() == "!";
  const bool has_curly_quote = written.starts_with("\"\\u201") && written[6] >= '8';
  const bool is_typeset = has_curly_quote || http::contains_any(written, {"\\u00a0"});
  if ((is_typeset && !is_quoted) || http::contains_any(written, {"\\ufffd"}))
    fail("holds a curly quote, a no-break space or a byte that is not UTF-8");
  return std::string(http::trim(out));
}

size_t Value::choice(const std::vector<std::string_view>& words) const {
  const auto found = std::ranges::find_if(words, [&](std::string_view word) { return is(word); });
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

Value::Members Value::members() const {
  // The message does not repeat the text, which may be a secret that has run into its key.
  if (!is_mapping() && !node_.IsNull()) fail("expected `key: value` lines, with a space after each colon");
  Members all;
  int merges = 0;
  if (is_mapping()) collect_members(node_, all, merges);
  return all;
}

Value::Members Value::members_among(const std::vector<std::string_view>& names) const {
  Members all = members();
  for (const auto& [name, value] : all) {
    const bool holds_anchors = key_.empty() && name.starts_with("x-");
    if (holds_anchors || std::ranges::count(names, name) > 0) continue;
    // The line is quoted only up to the name, since its value may be a secret.
    throw ConfigError(value.describe("unknown key; " + suggestion(name, names)) +
                      source_.quote(value.line_, name));
  }
  return all;
}

std::optional<Value> Value::member(std::string_view name) const {
  const Members all = is_mapping() ? members() : Members();
  const auto found = all.find(name);
  return found != all.end() ? std::optional(found->second) : std::nullopt;
}

std::string Value::describe(std::string_view problem) const {
  if (const auto flag = source_.flag_names.find(key_); flag != source_.flag_names.end())
    return concat(flag->second, ": ", problem);
  return concat(source_.file, ':', line_, ": ", key_, key_.empty() ? "" : ": ", problem);
}

void Value::fail(std::string_view problem) const {
  // The text may be on a line below its key.
  const int line = node_.IsScalar() ? std::max(line_, node_.Mark().line + 1) : line_;
  throw ConfigError(Value(source_, node_, key_, line).describe(problem) + source_.quote(line));
}

void Value::fail_expecting(std::string_view expected) const {
  // Shows the text before `${NAME}` is replaced, so that no secret from the environment appears.
  const std::string found = node_.IsScalar()     ? concat('`', node_.Scalar().substr(0, 80), '`')
                            : node_.IsSequence() ? "a list"
                            : node_.IsMap()      ? "a mapping"
                                                 : "nothing";
  fail(concat("expected ", expected, ", found ", found));
}

// The first value of a key wins, so a mapping's own keys are collected before those of its merges.
void Value::collect_members(const YAML::Node& node, Members& members, int& merges) const {
  if (!node.IsMap()) fail("`<<` takes a mapping, or a list of mappings");
  if (merges++ > max_merges) fail(concat("has more than ", max_merges, " merges"));
  std::map<std::string, int> lines;
  std::vector<YAML::Node> merged;
  for (const auto& member : node) {
    const std::string& name = member.first.Scalar();
    const Value value(source_, member.second, concat(key_, key_.empty() ? "" : ".", name),
                      member.first.Mark().line + 1);
    // Such a key is a value that has run into its key, or out of its quotes, and may be a password.
    if (name.find_first_of(":@") != std::string::npos) {
      Value(source_, node, key_, value.line_)
          .fail("a colon needs a space after it, and a URL inside { } needs quotes");
    }
    if (name == "<<" && member.second.IsSequence()) {
      for (const YAML::Node& item : member.second) merged.push_back(item);
    } else if (name == "<<") {
      merged.push_back(member.second);
    } else if (const auto [earlier, is_new] = lines.emplace(name, value.line_); is_new) {
      members.emplace(name, value);
    } else {
      value.fail(concat("is set twice; the first is on line ", earlier->second));
    }
  }
  for (const YAML::Node& other : merged) collect_members(other, members, merges);
}

}  // namespace herdless::config
