#include "policy/lifetime/lifetime.hpp"

#include <algorithm>

#include "policy/sharing/sharing.hpp"

namespace herdless::policy {
namespace {

using std::chrono::seconds;

// RFC 9110 section 15.1.
bool is_cacheable_by_default(int status) {
  return ttl_covers(status) || status == 300 || status == 405 || status == 414 || status == 501;
}

http::Date date_of(const http::Fields& answer, http::Date today) {
  return http::parse_date(answer.value("Date"), today).value_or(today);
}

// RFC 9111 section 4.2.1.
std::optional<Duration> explicit_lifetime(const http::Fields& answer, const http::CacheControl& control,
                                          http::Date today) {
  if (control.s_maxage) return *control.s_maxage;
  if (control.max_age) return *control.max_age;
  if (control.targeted || !answer.has("Expires")) return std::nullopt;
  const auto expires = http::parse_date(answer.joined("Expires"), today);
  return expires ? std::clamp(*expires - date_of(answer, today), seconds(0), http::longest_delta)
                 : seconds(0);
}

// RFC 9111 section 4.2.2: a tenth of the time since the last change, and at most a day.
std::optional<Duration> heuristic_lifetime(const http::Fields& answer, http::Date today) {
  const auto modified = http::parse_date(answer.value("Last-Modified"), today);
  if (!modified) return std::nullopt;
  return std::clamp<seconds>((date_of(answer, today) - *modified) / 10, 0s, 24h);
}

}  // namespace

bool ttl_covers(int status) {
  return status == 200 || status == 203 || status == 204 || status == 301 || status == 308 || status == 404 ||
         status == 410;
}

std::optional<Duration> route_ttl(const Route& route, int status) {
  if (!route.ttl || !ttl_covers(status)) return std::nullopt;
  return status == 404 || status == 410 ? std::min(*route.ttl, route.not_found_ttl) : *route.ttl;
}

bool forbids_reuse(const http::Fields& answer, const http::CacheControl& control, http::Date today) {
  http::CacheControl with_expires = control;
  with_expires.targeted = false;
  return control.no_cache || explicit_lifetime(answer, with_expires, today) == Duration(0);
}

bool declares_lifetime(const http::Fields& answer, const http::CacheControl& control, http::Date today) {
  const auto stated = explicit_lifetime(answer, control, today);
  return stated && *stated + control.stale_while_revalidate.value_or(0s) > 0s && !control.is_private &&
         (!control.no_store || control.must_understand) && !control.no_cache;
}

std::optional<Lifetime> lifetime_of(const Route& route, const http::ResponseHead& answer,
                                    const http::CacheControl& control, bool forced, http::Date today) {
  const Duration age = http::parse_age(answer.fields);
  const auto stated = explicit_lifetime(answer.fields, control, today);
  const bool may_guess = is_cacheable_by_default(answer.status) || control.is_public;
  if (control.no_cache && !forced) {
    if (!stated && !may_guess) return std::nullopt;
    return Lifetime{0s, age, 0s, 0s};
  }

  const auto ttl = route_ttl(route, answer.status);
  const bool origin_refuses = stated == Duration(0) && !forced;
  // Pages name such a file by its hash, and break if it expires here after a deploy has removed it.
  const bool never_changes = control.is_immutable && answer.status < 400 && stated > ttl &&
                             declares_lifetime(answer.fields, control, today);
  const bool origin_wins =
      stated && (origin_refuses || never_changes || !ttl || route.ttl_mode == TtlMode::fallback);
  auto total = origin_wins ? stated : ttl;
  if (!total && route.heuristic && may_guess) total = heuristic_lifetime(answer.fields, today);
  if (!total) return std::nullopt;

  // The origin's Age shortens the origin's own lifetime, but not the route's.
  const Duration spent = ttl && !origin_wins ? 0s : age;
  const bool banned = control.must_revalidate || control.s_maxage;
  const auto window = [&](std::optional<Duration> written, std::optional<Duration> of_origin,
                          Duration usual) {
    return written.value_or(of_origin.value_or(banned ? 0s : usual));
  };
  Lifetime lifetime{*total - spent, age,
                    window(route.stale_while_revalidate, control.stale_while_revalidate, 0s),
                    window(route.stale_if_error, control.stale_if_error, default_stale_if_error)};
  if (route.max_ttl) {
    lifetime.fresh = std::min(lifetime.fresh, *route.max_ttl);
    if (!route.stale_while_revalidate)
      lifetime.stale_while_revalidate = std::min(lifetime.stale_while_revalidate, *route.max_ttl);
  }
  // A zero lifetime forbids reuse, so only stale windows that the origin itself gives apply.
  if (*total == 0s && !control.stale_while_revalidate) lifetime.stale_while_revalidate = 0s;
  if (*total == 0s && !control.stale_if_error) lifetime.stale_if_error = 0s;
  // A stale error is never served, since it is no better than a new one.
  if (is_failure(answer.status)) lifetime.stale_while_revalidate = lifetime.stale_if_error = 0s;
  return lifetime;
}

}  // namespace herdless::policy
