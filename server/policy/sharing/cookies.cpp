#include "policy/sharing/cookies.hpp"

#include "http/message/cookies.hpp"

namespace herdless::policy {
namespace {

template <typename Test>
bool has_cookie(const Request& request, const Test& test) {
  bool found = false;
  http::for_each_cookie(request.head->fields, [&](http::Cookie cookie) { found |= test(cookie); });
  return found;
}

bool may_be_set_by_shared_page(http::Field set_cookie, const Request& sent, bool varies_on_cookies,
                               bool says_public) {
  const Route& route = *sent.route;
  const std::string_view name = http::set_cookie_name(set_cookie);
  const CookieRole role = role_of_cookie(name, route);
  if (role == CookieRole::key) {
    // With another value, the page belongs under another key.
    const std::string_view pair = http::trim(http::before(set_cookie.value, ';'));
    return has_cookie(sent, [&](http::Cookie cookie) { return cookie.pair == pair; });
  }
  if (says_public && matches_any(route.cookies_set_on_public, name))
    return !matches_any(route.bypass_cookies, name);
  return role == CookieRole::ignored && !is_like_session(name) &&
         (!varies_on_cookies || is_third_party_cookie(name));
}

bool was_removed(std::string_view name, const Request& visitor, bool sent_credentials) {
  const CookieRole role = role_of_cookie(name, *visitor.route);
  return role != CookieRole::key && !(role == CookieRole::credential && sent_credentials) &&
         has_cookie(visitor, [&](http::Cookie cookie) { return cookie.name == name; });
}

}  // namespace

std::optional<std::string_view> cookie_tied_to_page(const Request& sent, const http::Fields& answer,
                                                    bool says_public) {
  for (const http::Field field : answer) {
    if (http::is_set_cookie(field) &&
        !may_be_set_by_shared_page(field, sent, answer.has_token("Vary", "Cookie"), says_public))
      return http::set_cookie_name(field);
  }
  return std::nullopt;
}

void remove_replacement_cookies(http::Fields& answer, const Request& visitor, bool sent_credentials) {
  answer.remove_if([&](http::Field field) {
    return http::is_set_cookie(field) && was_removed(http::set_cookie_name(field), visitor, sent_credentials);
  });
}

bool only_replaces_removed_cookies(const http::ResponseHead& answer, const Request& visitor,
                                   bool sent_credentials) {
  // A load balancer sets its cookie on every answer, one-time links included, and no page depends on it.
  bool sets_cookie_of_the_app = false;
  for (const http::Field field : answer.fields) {
    if (!http::is_set_cookie(field) || is_third_party_cookie(http::set_cookie_name(field))) continue;
    if (!was_removed(http::set_cookie_name(field), visitor, sent_credentials)) return false;
    sets_cookie_of_the_app = true;
  }
  return answer.status == 200 && sets_cookie_of_the_app;
}

}  // namespace herdless::policy
