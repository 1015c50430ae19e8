#include "policy/sharing/sharing.hpp"

#include <algorithm>
#include <array>

#include "http/caching/coding.hpp"
#include "http/caching/conditional.hpp"
#include "http/caching/negotiation.hpp"
#include "policy/request/key.hpp"
#include "policy/sharing/audience.hpp"
#include "policy/sharing/cookies.hpp"
#include "policy/sharing/shared_fetch.hpp"

namespace herdless::policy {
namespace {

// These answer a range or a condition, and are not the page.
bool is_partial_answer(int status) {
  return status == 206 || status == 304 || status == 412 || status == 416;
}

// For `must-understand`: the statuses whose rules for caches we know and follow (RFC 9111 section 5.2.2.3).
bool is_understood(int status) {
  constexpr std::array understood = {200, 201, 202, 203, 204, 300, 301, 302, 303, 307, 308,
                                     400, 401, 403, 404, 405, 408, 410, 413, 414, 415, 417,
                                     429, 431, 500, 501, 502, 503, 504, 505, 508};
  return std::ranges::binary_search(understood, status);
}

bool redirects_to_itself(const Request& sent, const http::ResponseHead& answer) {
  const auto location = answer.fields.first("Location");
  if (!http::is_redirect(answer.status) || !location) return false;
  const auto destination = http::resolve(sent.url(), *location);
  return destination && key_of(*destination, *sent.route) == sent.key;
}

// `headers.ignore_vary` has no say here: it must not turn a member's page into everyone's.
bool varies_on_credentials(const Route& route, const http::Fields& answer) {
  const auto is_credential = [&](std::string_view name) {
    return http::iequals(name, "Cookie") || lists_header(route.credential_headers, name);
  };
  bool varies = std::ranges::any_of(route.key_headers, is_credential);
  answer.for_each_item("Vary", [&](std::string_view name) { varies |= is_credential(name); });
  return varies;
}

// No setting can override these refusals.
Cause unconditional_refusal(const Request& sent, const http::ResponseHead& answer, bool is_public) {
  if (http::is_endless_stream(answer)) return Reason::stream;
  if (is_partial_answer(answer.status) || answer.status > 599) return Reason::status;
  if (const auto name = cookie_tied_to_page(sent, answer.fields, is_public))
    return {Reason::set_cookie, *name};
  if (redirects_to_itself(sent, answer)) return Reason::self_redirect;
  return {};
}

// RFC 9111 section 3.
Cause refusal_by_directive(const http::CacheControl& control, int status) {
  if (control.is_private) return {Reason::private_response, control.source};
  if (control.must_understand && !is_understood(status)) return Reason::status;
  if (control.must_understand && (control.max_age || control.s_maxage)) return {};
  if (control.no_store) return {Reason::no_store, control.source};
  return {};
}

std::optional<std::string> vary_of(const Request& sent, const http::ResponseHead& answer) {
  // What we may not compress ourselves has to come from the origin in each encoding.
  const bool origin_encodes =
      http::forbids_transforming(answer.fields) ||
      (http::is_encoded(answer.fields) && sent.head->fields.value("Accept-Encoding") != "identity");
  return vary_under(*sent.route, answer.fields, sent.route->compress && !origin_encodes);
}

audience::Declared declared_by(const http::ResponseHead& answer, const http::CacheControl& control,
                               const Route& route, bool is_for_everyone, http::Date today) {
  using audience::Declared;
  if (declares_lifetime(answer.fields, control, today))
    return is_for_everyone ? Declared::everyone : Declared::lifetime;
  return route_ttl(route, answer.status) ? Declared::nothing : Declared::validator;
}

Verdict judge_as_page(const Request& sent, const http::ResponseHead& answer,
                      const http::CacheControl& control, http::Date today) {
  const Route& route = *sent.route;
  const bool forced =
      route.ttl_mode == TtlMode::force && !sent.credentials && route_ttl(route, answer.status);
  const bool is_public =
      (control.is_public || control.s_maxage) && !forbids_reuse(answer.fields, control, today);

  if (Cause cause = unconditional_refusal(sent, answer, is_public)) return {std::move(cause)};
  if (Cause cause = refusal_by_directive(control, answer.status); cause && !forced) return {std::move(cause)};
  auto vary = vary_of(sent, answer);
  if (!vary) return {Cause(Reason::vary, "Vary")};

  const bool is_for_everyone = is_public && !varies_on_credentials(route, answer.fields);
  if (sent.credentials && !is_for_everyone) return {sent.credentials};
  audience::add_names(*vary, sent, answer.fields,
                      declared_by(answer, control, route, is_for_everyone, today));

  const auto lifetime = lifetime_of(route, answer, control, forced, today);
  // A server error is never revalidated, so a validator alone is no reason to share one.
  const bool can_revalidate = route.revalidate && answer.status < 500 && http::has_validator(answer.fields);
  if (!lifetime) {
    if (control.no_cache) return {Reason::no_cache};
    return {ttl_covers(answer.status) ? Reason::no_lifetime : Reason::status};
  }
  if (lifetime->fresh + lifetime->stale_while_revalidate <= 0s && !can_revalidate)
    return {control.no_cache ? Reason::no_cache : Reason::zero_lifetime};
  // The compressed length gives away no secret (BREACH), since anyone may ask for the page itself.
  const bool is_compressible = route.compress && http::may_be_compressed(answer);
  return {{}, *lifetime, std::move(*vary), is_public, is_compressible};
}

}  // namespace

Verdict judge(const Request& sent, const http::ResponseHead& answer, http::Date today) {
  const http::CacheControl control = http::parse_cache_control(answer.fields);
  Verdict verdict = judge_as_page(sent, answer, control, today);
  if (answer.status < 502 || answer.status > 504) return verdict;
  // `no-store` is usual here, and says only that the outage will not last.
  auto vary = vary_of(sent, answer);
  verdict.is_notice =
      vary && !sent.credentials && !control.is_private && !unconditional_refusal(sent, answer, false);
  if (verdict.is_notice && verdict.refusal) {
    audience::add_names(*vary, sent, answer.fields, audience::Declared::validator);
    verdict.vary = std::move(*vary);
    verdict.is_compressible = sent.route->compress && http::may_be_compressed(answer);
  }
  return verdict;
}

bool may_show_address(std::string_view vary, const http::Fields& answer) {
  return (vary_lists(vary, audience::headers) || vary_lists(vary, audience::network)) &&
         !http::is_packed(answer);
}

bool is_still_public(const http::Fields& stored) {
  // A stored head has a Date, so today's is needed only to place a two-digit year.
  constexpr http::Date this_century = std::chrono::sys_days(std::chrono::year(2026) / 1 / 1);
  return !forbids_reuse(stored, http::parse_cache_control(stored), this_century);
}

}  // namespace herdless::policy
