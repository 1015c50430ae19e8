#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace herdless::http {

constexpr char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
}
constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
constexpr bool is_alpha(char c) {
  return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}

constexpr bool is_space_or_control(char c) {
  return static_cast<unsigned char>(c) <= ' ' || c == '\x7f';
}

constexpr bool iequals(std::string_view a, std::string_view b) {
  return a.size() == b.size() &&
         (a == b || std::ranges::equal(a, b, [](char x, char y) { return to_lower(x) == to_lower(y); }));
}

constexpr bool istarts_with(std::string_view text, std::string_view prefix) {
  return iequals(text.substr(0, prefix.size()), prefix);
}

constexpr bool contains_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return text.find(part) != std::string_view::npos; });
}

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
  return text;
}

// Removes and returns the text before the first separator, or all of it.
constexpr std::string_view take_until(std::string_view& text, char separator) {
  const size_t end = text.find(separator);
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return taken;
}

constexpr std::string_view before(std::string_view text, char separator) {
  return text.substr(0, text.find(separator));
}

// Removes and returns the next member of a comma-separated list. Commas in quotes do not separate.
std::string_view take_item(std::string_view& list);

// Removes and returns the next word. Any run of the separators ends one. The result is empty at the end.
std::string_view take_word(std::string_view& text, std::string_view separators = " ");
// Splits built-in lists, in which spaces separate the words.
std::vector<std::string> words_in(std::initializer_list<std::string_view> lists);

void append_lowercase(std::string& out, std::string_view text);
std::string lowercase(std::string_view text);
bool is_token(std::string_view text);
int hex_value(char c);  // -1 for any other character
// Returns the byte that `%XX` at the start of the text encodes, or -1 if the text starts with anything else.
int escaped_byte(std::string_view text);

// The result reuses the buffer of `spent`.
std::string percent_decode(std::string_view text, std::string&& spent = {});

// Accepts only digits. A number that is too large for the type gives the type's maximum.
std::optional<uint64_t> parse_decimal(std::string_view text);

// `*` matches any characters; everything else matches itself.
bool glob_matches(std::string_view pattern, std::string_view text);

// Holds the characters of a number, or of one character.
class FormattedValue {
 public:
  explicit FormattedValue(char c) : size_(1) { chars_[0] = c; }
  template <std::integral Number>
  explicit FormattedValue(Number number) {
    size_ = static_cast<size_t>(std::to_chars(chars_.begin(), chars_.end(), number).ptr - chars_.begin());
  }
  operator std::string_view() const { return {chars_.data(), size_}; }

 private:
  std::array<char, 24> chars_;
  size_t size_;
};

template <typename Part>
using TextOf = std::conditional_t<std::integral<Part>, FormattedValue, std::string_view>;

template <std::same_as<std::string_view>... Texts>
void append_texts(std::string& out, Texts... texts) {
  const size_t start = out.size();
  out.resize(start + (texts.size() + ...));
  char* end = out.data() + start;
  ((end = std::copy_n(texts.data(), texts.size(), end)), ...);
}

// It grows the string once, so no part may point into it.
template <typename... Parts>
void append(std::string& out, const Parts&... parts) {
  append_texts(out, std::string_view(TextOf<Parts>(parts))...);
}

template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::string out;
  append(out, parts...);
  return out;
}

}  // namespace herdless::http

namespace herdless {
using http::append;
using http::concat;
}  // namespace herdless
