#include "policy/request/family.hpp"

#include <algorithm>

#include "http/message/cookies.hpp"

namespace herdless::policy {
namespace {

constexpr size_t longest_family = 256;
constexpr size_t longest_word = 31;
constexpr size_t longest_extension = 6;

bool is_id_like(std::string_view word) {
  size_t length = 0;
  size_t digits = 0;
  for (size_t i = 0; i < word.size(); i += word[i] == '%' ? 3 : 1, ++length)
    digits += http::is_digit(word[i]) ? 1 : 0;
  return digits >= 2 || length > longest_word || (digits == 1 && http::is_digit(word.front()));
}

void append_blanked(std::string& out, std::string_view segment) {
  const size_t dot = segment.rfind('.');
  const bool has_extension = dot != std::string_view::npos && segment.size() - dot <= longest_extension &&
                             !is_id_like(segment.substr(dot + 1));
  const std::string_view stem = has_extension ? segment.substr(0, dot) : segment;
  append(out, is_id_like(stem) ? "*" : stem, segment.substr(stem.size()));
}

}  // namespace

std::string family_of(const Request& request) {
  const std::string_view target = request.clean_target();
  std::string family;
  for (std::string_view path = http::path_of(target); !path.empty() && family.size() < longest_family;) {
    const std::string_view segment = http::before(path.substr(1), '/');
    path.remove_prefix(1 + segment.size());
    family.push_back('/');
    append_blanked(family, segment);
  }
  std::vector<std::string_view> names;
  for (std::string_view query = http::query_of(target); !query.empty();) {
    const std::string_view name = http::before(http::take_until(query, '&'), '=');
    names.push_back(is_id_like(name) ? "*" : name);
  }
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  for (size_t i = 0; i < names.size(); ++i) append(family, i == 0 ? '?' : '&', names[i]);
  family.resize(std::min(family.size(), longest_family));
  return family;
}

bool goes_untouched(const Request& request, Sharing of_its_family) {
  if (of_its_family != Sharing::unknown) return of_its_family == Sharing::unshared;
  // A form's CSRF token, or a login's state, is in a cookie that a shared fetch would leave out.
  bool loses_cookie_of_the_app = false;
  http::for_each_cookie(request.head->fields, [&](http::Cookie cookie) {
    const CookieRole role = role_of_cookie(cookie.name, *request.route);
    loses_cookie_of_the_app |=
        (role == CookieRole::ignored || role == CookieRole::unlisted) && !is_third_party_cookie(cookie.name);
  });
  return request.head->is_head() || loses_cookie_of_the_app;
}

}  // namespace herdless::policy
