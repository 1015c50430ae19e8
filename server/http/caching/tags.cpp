#include "http/caching/tags.hpp"

#include <unordered_set>

namespace herdless::http {
namespace {

constexpr std::array<std::string_view, 8> tag_fields{
    "Surrogate-Key",       "Cache-Tag",        "Cache-Tags",     "X-Cache-Tags",
    "X-Drupal-Cache-Tags", "Purge-Cache-Tags", "X-Magento-Tags", "xkey"};

// Skips the member's parameters. It also accepts a token without quotes, whose meaning is clear.
std::string group_in(std::string_view member) {
  if (!member.starts_with('"')) return std::string(before(before(member, ';'), ' '));
  std::string tag;
  for (size_t i = 1; i < member.size() && member[i] != '"'; ++i) {
    if (member[i] == '\\' && i + 1 < member.size()) ++i;
    tag.append(member[i] == ' ' ? "%20" : member.substr(i, 1));
  }
  return tag;
}

}  // namespace

std::string_view take_tag(std::string_view& list) {
  return take_word(list, " \t,");
}

std::vector<std::string> groups_in(const Fields& response, std::string_view name) {
  std::vector<std::string> groups;
  response.for_each_item(name, [&](std::string_view member) {
    if (std::string group = group_in(member); !group.empty()) groups.push_back(std::move(group));
  });
  return groups;
}

std::string tags_of(const Fields& response, std::string_view known) {
  std::string tags;
  std::unordered_set<std::string_view> seen;
  const auto add = [&](std::string_view tag) {
    if (!tag.empty() && seen.insert(tag).second) append(tags, tags.empty() ? "" : " ", tag);
  };
  while (!known.empty()) add(take_until(known, ' '));
  for (const Field field : response) {
    if (!is_one_of(field.name, tag_fields)) continue;
    for (std::string_view list = field.value; !list.empty();) add(take_tag(list));
  }
  const std::vector<std::string> groups = groups_in(response, "Cache-Groups");
  for (const std::string& group : groups) add(group);
  return tags;
}

}  // namespace herdless::http
