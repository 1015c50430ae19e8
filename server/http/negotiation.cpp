#include "http/negotiation.hpp"

#include <set>

namespace herdless::http {

std::optional<std::string> vary_names(const Fields& response) {
  std::set<std::string> names;
  response.for_each_item("Vary", [&](std::string_view name) { names.insert(lowercase(name)); });
  if (is_encoded(response)) names.insert("accept-encoding");
  std::string joined;
  for (const std::string& name : names) {
    if (name == "*" || !is_token(name)) return std::nullopt;
    append(joined, joined.empty() ? "" : ",", name);
  }
  return joined;
}

void append_normalised(std::string& out, const Fields& request, std::string_view name) {
  const bool is_language = iequals(name, "Accept-Language");
  for (Field field : request) {
    if (!iequals(field.name, name)) continue;
    // Each member ends in a comma, so an empty field differs from an absent one.
    do {
      const std::string_view item = take_item(field.value);
      if (is_language) {
        for (const char c : item) {
          if (c != ' ' && c != '\t') out.push_back(to_lower(c));
        }
      } else {
        out.append(item);
      }
      out.push_back(',');
    } while (!field.value.empty());
  }
}

bool is_encoded(const Fields& response) {
  bool encoded = false;
  response.for_each_item("Content-Encoding",
                         [&](std::string_view item) { encoded |= !iequals(item, "identity"); });
  return encoded;
}

bool accepts_encoding(const Fields& request, std::string_view coding) {
  std::optional<bool> named;
  bool wildcard = false;
  request.for_each_item("Accept-Encoding", [&](std::string_view item) {
    const std::string_view name = trim(take_until(item, ';'));
    const bool weighted = iequals(trim(take_until(item, '=')), "q");
    const bool wanted = !weighted || trim(item).find_first_not_of("0.") != std::string_view::npos;
    if (iequals(name, coding)) named = wanted;
    if (name == "*") wildcard = wanted;
  });
  return named.value_or(wildcard);
}

}  // namespace herdless::http
