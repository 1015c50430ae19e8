#pragma once

#include "http/message/fields.hpp"

namespace herdless::http {

struct Cookie {
  std::string_view name;  // empty for a bare value
  std::string_view pair;  // `name=value`, as it was sent
};

template <typename Visit>
void for_each_cookie(const Fields& request, const Visit& visit) {
  request.for_each_value("Cookie", [&](std::string_view pairs) {
    while (!pairs.empty()) {
      const std::string_view pair = trim(take_until(pairs, ';'));
      const size_t equals = pair.find('=');
      if (!pair.empty())
        visit(Cookie{trim(pair.substr(0, equals == std::string_view::npos ? 0 : equals)), pair});
    }
  });
}

inline bool is_set_cookie(Field field) {
  return iequals(field.name, "Set-Cookie") || iequals(field.name, "Set-Cookie2");
}

// Returns the Set-Cookie fields as `Name: value` lines.
inline std::string set_cookie_lines(const Fields& response) {
  std::string lines;
  for (const Field field : response) {
    if (is_set_cookie(field)) append(lines, field.name, ": ", field.value, "\r\n");
  }
  return lines;
}

// Returns an empty name for a cookie that has only a value, so that the value is never logged as a name.
inline std::string_view set_cookie_name(Field field) {
  const std::string_view pair = before(field.value, ';');
  return pair.find('=') == std::string_view::npos ? std::string_view() : trim(before(pair, '='));
}

}  // namespace herdless::http
