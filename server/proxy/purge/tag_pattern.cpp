#include "proxy/purge/tag_pattern.hpp"

#include <algorithm>

#include "http/caching/tags.hpp"

namespace herdless::proxy {
namespace {

// What apps write for the edge of a tag.
constexpr std::array<std::string_view, 16> tag_edges{
    "(^|,)", R"((^|\,))", "(,|^)",     R"((^|\s))", "(^| )",   "(,|$)", R"((\,|$))", R"((\s|$))",
    "( |$)", "($|,)",     R"(($|\,))", R"(($|\s))", "(,.+)?$", R"(\b)", "^",         "$"};

constexpr int deepest_group = 8;

bool eat(std::string_view& rest, std::string_view text) {
  const bool is_next = rest.starts_with(text);
  if (is_next) rest.remove_prefix(text.size());
  return is_next;
}

void skip_edge(std::string_view& rest) {
  const auto* edge =
      std::ranges::find_if(tag_edges, [&](std::string_view each) { return rest.starts_with(each); });
  if (edge != tag_edges.end()) rest.remove_prefix(edge->size());
}

void take_literals(std::string_view& rest, std::vector<std::string>& tags) {
  constexpr std::string_view special = "|()^$*+?[]{}";
  std::string text;
  while (!rest.empty() && special.find(rest[0]) == std::string_view::npos) {
    const size_t at = rest[0] == '\\' ? 1 : 0;
    if (at == 1 && (rest.size() == 1 || http::is_alpha(rest[1]) || http::is_digit(rest[1]))) break;
    text.push_back(rest[at]);
    rest.remove_prefix(at + 1);
  }
  add_tags_in_list(text, tags);
}

bool take_alternatives(std::string_view& rest, std::vector<std::string>& tags, int depth) {
  do {
    skip_edge(rest);
    if (eat(rest, "(?:") || eat(rest, "(")) {
      if (depth == deepest_group || !take_alternatives(rest, tags, depth + 1) || !eat(rest, ")"))
        return false;
    } else {
      take_literals(rest, tags);
    }
    skip_edge(rest);
  } while (eat(rest, "|"));
  return true;
}

}  // namespace

void add_tags_in_list(std::string_view list, std::vector<std::string>& tags) {
  while (!list.empty()) {
    if (const std::string_view tag = http::take_tag(list); !tag.empty()) tags.emplace_back(tag);
  }
}

bool add_tags_in_pattern(std::string_view pattern, std::vector<std::string>& tags) {
  const size_t before = tags.size();
  return take_alternatives(pattern, tags, 0) && pattern.empty() && tags.size() > before;
}

}  // namespace herdless::proxy
