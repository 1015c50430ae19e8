#include "advice/sessions.hpp"

#include "advice/digest.hpp"
#include "http/message/cookies.hpp"
#include "policy/sharing/cookie_names.hpp"

namespace herdless::advice {
namespace {

constexpr size_t most_session_names = 20;
constexpr size_t longest_session_name = 64;
constexpr size_t most_session_values = 4096;

bool deletes_cookie(std::string_view value, std::string_view set_cookie) {
  return value.empty() || http::contains_any(http::lowercase(set_cookie), {"max-age=0", "1970 "});
}

}  // namespace

void StrangerSessions::add(const http::RequestHead& request, const Traits& traits,
                           const http::ResponseHead& answer) {
  if (!request.is_get()) {
    // A write may be a login, and some apps keep the session's value through it.
    for (const Trait& trait : traits) {
      if (trait.feature.kind == Feature::Kind::cookie) values_.erase(trait.value);
    }
    return;
  }
  // A link that signs a visitor in answers with a redirect.
  if (answer.status != 200 || request.fields.has("Authorization") || !is_from_a_stranger(traits)) return;
  for (const http::Field field : answer.fields) {
    if (!http::is_set_cookie(field)) continue;
    const std::string_view name = http::set_cookie_name(field);
    const std::string_view pair = http::trim(http::before(field.value, ';'));
    const std::string_view value = pair.substr(pair.find('=') + 1);
    if (name.size() > longest_session_name || policy::is_third_party_cookie(name) ||
        deletes_cookie(value, field.value))
      continue;
    if (names_.size() < most_session_names) names_.emplace(name);
    if (values_.insert(digest_of(value)).second) order_.push_back(digest_of(value));
    if (order_.size() > most_session_values) values_.erase(order_.front()), order_.pop_front();
  }
}

bool StrangerSessions::is_from_a_stranger(const Traits& traits) const {
  return std::ranges::all_of(traits, [&](const Trait& each) {
    return each.feature.kind != Feature::Kind::cookie || values_.contains(each.value) ||
           policy::is_third_party_cookie(each.feature.name);
  });
}

}  // namespace herdless::advice
