#include "proxy/purge/tag_pattern.hpp"

#include <algorithm>

#include "http/caching/tags.hpp"

namespace herdless::proxy {
namespace {

// What apps write for the edge of a tag.
constexpr std::array<std::string_view, 16> tag_edges{
    "(^|,)", R"((^|\,))", "(,|^)",     R"((^|\s))", "(^| )",   "(,|$)", R"((\,|$))", R"((\s|$))",
    "( |$)", "($|,)",     R"(($|\,))", R"(($|\s))", "(,.+)?$", R"(\b)", "^",         "$"};

class TagPatternReader {
 public:
  explicit TagPatternReader(std::string_view pattern) : rest_(pattern) {}

  std::optional<std::vector<std::string>> tags() {
    if (!alternatives(0) || !rest_.empty() || tags_.empty()) return std::nullopt;
    return std::move(tags_);
  }

 private:
  static constexpr int deepest = 8;

  bool eat(std::string_view text) {
    const bool is_next = rest_.starts_with(text);
    if (is_next) rest_.remove_prefix(text.size());
    return is_next;
  }

  void skip_edge() {
    for (const std::string_view edge : tag_edges) {
      if (eat(edge)) return;
    }
  }

  bool alternatives(int depth) {
    do {
      skip_edge();
      if (eat("(?:") || eat("(")) {
        if (depth == deepest || !alternatives(depth + 1) || !eat(")")) return false;
      } else {
        literals();
      }
      skip_edge();
    } while (eat("|"));
    return true;
  }

  void literals() {
    constexpr std::string_view special = "|()^$*+?[]{}";
    std::string text;
    while (!rest_.empty() && special.find(rest_[0]) == std::string_view::npos) {
      const size_t at = rest_[0] == '\\' ? 1 : 0;
      if (at == 1 && (rest_.size() == 1 || http::is_alpha(rest_[1]) || http::is_digit(rest_[1]))) break;
      text.push_back(rest_[at]);
      rest_.remove_prefix(at + 1);
    }
    for (std::string_view list = text; !list.empty();) {
      if (const std::string_view tag = http::take_tag(list); !tag.empty()) tags_.emplace_back(tag);
    }
  }

  std::string_view rest_;
  std::vector<std::string> tags_;
};

}  // namespace

std::optional<std::vector<std::string>> tags_in_pattern(std::string_view pattern) {
  return TagPatternReader(pattern).tags();
}

}  // namespace herdless::proxy
