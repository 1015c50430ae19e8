#include "http/text/text.hpp"

#include <limits>
#include <span>

namespace herdless::http {

std::string_view take_item(std::string_view& list) {
  bool quoted = false;
  size_t end = std::min(before(list, ',').find('"'), before(list, ',').size());
  for (; end < list.size() && (quoted || list[end] != ','); ++end) {
    if (list[end] == '"') quoted = !quoted;
    if (quoted && list[end] == '\\' && end + 1 < list.size()) ++end;
  }
  const std::string_view item = trim(list.substr(0, end));
  list.remove_prefix(std::min(end + 1, list.size()));
  return item;
}

std::string_view take_word(std::string_view& text, std::string_view separators) {
  text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(word.size());
  return word;
}

std::vector<std::string> words_in(std::initializer_list<std::string_view> lists) {
  std::vector<std::string> words;
  for (std::string_view list : lists) {
    while (!list.empty()) words.emplace_back(take_until(list, ' '));
  }
  return words;
}

void append_lowercase(std::string& out, std::string_view text) {
  for (char& c : std::span(out.append(text)).last(text.size())) c = to_lower(c);
}

std::string lowercase(std::string_view text) {
  std::string out;
  append_lowercase(out, text);
  return out;
}

bool is_token(std::string_view text) {
  static constexpr auto belongs = [] {
    std::array<bool, 256> table{};
    for (char c = '!'; c <= '~'; ++c) table[static_cast<unsigned char>(c)] = is_alpha(c) || is_digit(c);
    for (const char c : std::string_view("!#$%&'*+-.^_`|~")) table[static_cast<unsigned char>(c)] = true;
    return table;
  }();
  bool is_one = !text.empty();
  for (const char c : text) is_one &= belongs[static_cast<unsigned char>(c)];
  return is_one;
}

int hex_value(char c) {
  if (is_digit(c)) return c - '0';
  const char lower = to_lower(c);
  return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

int escaped_byte(std::string_view text) {
  const bool is_escape =
      text.size() > 2 && text[0] == '%' && hex_value(text[1]) >= 0 && hex_value(text[2]) >= 0;
  return is_escape ? hex_value(text[1]) * 16 + hex_value(text[2]) : -1;
}

std::string percent_decode(std::string_view text, std::string&& spent) {
  std::string out = std::move(spent);
  out.clear();
  for (size_t i = 0; i < text.size(); ++i) {
    const int byte = escaped_byte(text.substr(i));
    out.push_back(byte >= 0 ? static_cast<char>(byte) : text[i]);
    if (byte >= 0) i += 2;
  }
  return out;
}

std::optional<uint64_t> parse_decimal(std::string_view text) {
  if (text.empty() || !std::all_of(text.begin(), text.end(), is_digit)) return std::nullopt;
  uint64_t value = std::numeric_limits<uint64_t>::max();
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

bool glob_matches(std::string_view pattern, std::string_view text) {
  // Each request is matched against many patterns, so the usual cases avoid a search.
  if (!pattern.empty() && pattern.back() != '*' && !text.ends_with(pattern.back())) return false;
  size_t star = pattern.starts_with('*') ? 0 : pattern.find('*');
  if (star == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, star))) return false;
  text.remove_prefix(star);
  // The earliest match of each literal leaves the most text for the rest, so nothing is retried.
  for (;;) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return text.ends_with(pattern);
    const size_t found = text.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
  }
}

}  // namespace herdless::http
