#include "http/message/structured.hpp"

namespace herdless::http {
namespace {

// Each method consumes one production of RFC 8941 section 4.2 and says whether it was there.
class DictionaryScanner {
 public:
  explicit DictionaryScanner(std::string_view text) : rest_(trim(text)) {}

  std::optional<std::vector<Field>> members() {
    std::vector<Field> found;
    while (!rest_.empty()) {
      Field member{key(), "?1"};
      if (member.name.empty()) return std::nullopt;
      if (eat('=')) {
        const std::string_view start = rest_;
        if (!(eat('(') ? inner_list() : bare_item())) return std::nullopt;
        member.value = start.substr(0, start.size() - rest_.size());
      }
      if (!parameters()) return std::nullopt;
      found.push_back(member);
      rest_ = trim(rest_);
      if (rest_.empty()) break;
      if (!eat(',') || (rest_ = trim(rest_)).empty()) return std::nullopt;
    }
    return found;
  }

 private:
  bool eat(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  template <typename Predicate>
  std::string_view eat_while(const Predicate& wanted) {
    const std::string_view eaten(rest_.begin(), std::ranges::find_if_not(rest_, wanted));
    rest_.remove_prefix(eaten.size());
    return eaten;
  }

  void spaces() {
    eat_while([](char c) { return c == ' '; });
  }

  std::string_view key() {
    const auto starts_key = [](char c) { return (c >= 'a' && c <= 'z') || c == '*'; };
    if (rest_.empty() || !starts_key(rest_.front())) return {};
    return eat_while(
        [&](char c) { return starts_key(c) || is_digit(c) || c == '_' || c == '-' || c == '.'; });
  }

  bool string_after_quote() {
    for (;;) {
      eat_while([](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
      if (eat('"')) return true;
      if (!eat('\\') || !(eat('"') || eat('\\'))) return false;
    }
  }

  bool bare_item() {
    if (rest_.empty()) return false;
    if (eat('"')) return string_after_quote();
    if (eat('?')) return eat('0') || eat('1');
    if (eat(':')) {
      eat_while([](char c) { return is_alpha(c) || is_digit(c) || c == '+' || c == '/' || c == '='; });
      return eat(':');
    }
    if (is_alpha(rest_.front()) || rest_.front() == '*') {
      eat_while([](char c) { return is_token({&c, 1}) || c == ':' || c == '/'; });
      return true;
    }
    eat('-');
    const size_t digits = eat_while(is_digit).size();
    return digits >= 1 && digits <= 15 && (!eat('.') || !eat_while(is_digit).empty());
  }

  bool inner_list() {
    for (spaces(); !eat(')'); spaces()) {
      if (!bare_item() || !parameters()) return false;
    }
    return true;
  }

  bool parameters() {
    while (eat(';')) {
      spaces();
      if (key().empty() || (eat('=') && !bare_item())) return false;
    }
    return true;
  }

  std::string_view rest_;
};

}  // namespace

std::optional<std::vector<Field>> parse_dictionary(std::string_view text) {
  return DictionaryScanner(text).members();
}

}  // namespace herdless::http
