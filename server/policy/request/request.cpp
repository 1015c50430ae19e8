#include "policy/request/request.hpp"

#include <algorithm>

#include "http/caching/range.hpp"
#include "http/message/cookies.hpp"
#include "http/text/hash.hpp"
#include "http/url/path.hpp"
#include "policy/request/device.hpp"
#include "policy/request/key.hpp"
#include "policy/request/recent_results.hpp"
#include "policy/routing/header_rules.hpp"
#include "policy/routing/redirect.hpp"

namespace herdless::policy {
namespace {

constexpr http::NameFilter fields_with_rules =
    override_headers.filter | http::name_list({"Accept", "If-*", "Range"}).filter;

// Whether the origin might read the path as one that belongs to another route. Under `force` we ignore the
// origin's caching headers, so any ambiguous path counts.
bool may_escape_route(const http::RequestHead& head, std::string_view scheme, const Route& route,
                      const Routes& routes) {
  const std::string_view path = http::path_of(head.target);
  if (!http::is_ambiguous_path(path)) return false;
  if (route.ttl_mode == TtlMode::force) return true;
  if (routes.size() == 1) return false;
  const auto readings = http::readings_of(path);
  return !readings || std::any_of(readings->begin(), readings->end(), [&](const std::string& reading) {
    return &routes.find(scheme, head.fields.value("Host"), reading) != &route;
  });
}

Cause bypass_by_request_line(const http::RequestHead& head, const Envelope& envelope, const Route& route,
                             const Routes& routes) {
  if (route.is_observed) return Reason::observing;
  if (route.redirect &&
      !redirect_location(route, envelope.scheme, head.fields.value("Host"), head.target).empty())
    return Reason::redirect;
  if (!head.is_get() && !head.is_head()) return Reason::method;
  if (envelope.is_upgrade) return Reason::upgrade;
  if (!route.cache || route.long_poll) return Reason::route;
  if (envelope.has_body) return Reason::request_body;
  if (may_escape_route(head, envelope.scheme, route, routes)) return Reason::ambiguous_path;
  if (const auto name = bypass_parameter(head.target, route)) return {Reason::query, *name};
  return {};
}

Reason bypass_by_field(http::Field field, const Asked& asked) {
  if (lists_header(override_headers, field.name))
    return repeats_request(field, asked) ? Reason::none : Reason::override_header;
  // Only the origin may evaluate these (RFC 9111 section 4.3.2).
  if (http::iequals(field.name, "If-Match") || http::iequals(field.name, "If-Unmodified-Since"))
    return Reason::precondition;
  if (http::iequals(field.name, "Accept") && http::iequals(field.value, "text/event-stream"))
    return Reason::stream;
  return Reason::none;
}

bool matches_bypass_pattern(http::Field field, const Route& route) {
  thread_local std::string value;  // reused, so that a hit allocates nothing
  value.clear();
  http::append_lowercase(value, field.value);
  return std::ranges::any_of(route.bypass_headers, [&](const HeaderPattern& pattern) {
    return names_header(pattern.name, field.name) && http::glob_matches(pattern.value, value);
  });
}

Cause bypass_by_pattern(const http::Fields& fields, const Route& route) {
  thread_local RecentResults<bool, 232, 32> matches;
  Cause cause;
  fields.for_each_among(route.bypass_header_filter, [&](http::Field field) {
    // Fields keeps the name and the value in one line.
    const std::string_view line(field.name.data(), field.value.data() + field.value.size());
    if (matches.get(route, line, [&] { return matches_bypass_pattern(field, route); }))
      cause = {Reason::header, field.name};
  });
  return cause;
}

void read_cookies(Request& request) {
  thread_local std::vector<http::Cookie> key_cookies;
  thread_local RecentResults<CookieRole, 44, 256> roles;
  key_cookies.clear();
  const Route& route = *request.route;
  http::for_each_cookie(request.head->fields, [&](http::Cookie cookie) {
    switch (roles.get(route, cookie.name, [&] { return role_of_cookie(cookie.name, route); })) {
      case CookieRole::unlisted:
      case CookieRole::ignored: request.has_ignored_cookies = true; break;
      case CookieRole::key: key_cookies.push_back(cookie); break;
      case CookieRole::credential:
        if (!request.bypass && matches_any(route.bypass_cookies, cookie.name))
          request.bypass = {Reason::cookie, cookie.name};
        if (!request.credentials) request.credentials = {Reason::cookie, cookie.name};
        break;
    }
  });
  // The order of two cookies with one name decides which of them the origin uses.
  std::ranges::sort(key_cookies, {},
                    [](http::Cookie each) { return std::pair(each.name, each.pair.data()); });
  for (const http::Cookie cookie : key_cookies) append(request.partition, "cookie: ", cookie.pair, '\n');
}

}  // namespace

bool Request::seeks() const {
  return is_ranged && !http::is_open_from_start(head->fields.whole("Range"));
}

ClientAddresses Request::addresses() const {
  if (!is_own()) return clients->addresses_of(head->fields);
  const std::string_view hops = head->fields.value("X-Forwarded-For");
  return {hops.substr(hops.rfind(' ') + 1), http::before(hops, ','), head->fields};
}

Asker Request::asker() const {
  return {http::keyed_hash(client()), http::keyed_hash(head->fields.value("User-Agent"))};
}

http::Url Request::url() const {
  return {std::string(scheme), std::string(head->fields.value("Host")), head->target};
}

CookieRole role_of_cookie(std::string_view name, const Route& route) {
  if (route.session_cookies && matches_any(*route.session_cookies, name)) return CookieRole::credential;
  if (matches_any(route.bypass_cookies, name)) return CookieRole::credential;
  if (matches_any(route.key_cookies, name)) return CookieRole::key;
  if (route.ignored_cookies.match(name)) return CookieRole::ignored;
  return route.session_cookies ? CookieRole::unlisted : CookieRole::credential;
}

Request classify(http::RequestHead& head, const Envelope& envelope, const Routes& routes, Request&& spent) {
  const Route& route = routes.find(envelope.scheme, head.fields.value("Host"), http::path_of(head.target));
  Request request;
  if (route.esi != Esi::off && !envelope.is_fragment)
    (request.fields_as_sent = std::move(spent.fields_as_sent)) = head.fields.wire();
  if (!route.request_rules.empty()) remove_unwanted_fields(head.fields, route);
  const std::string_view authority = head.fields.value("Host");
  request.head = &head;
  request.route = &route;
  request.clients = envelope.clients;
  request.scheme = envelope.scheme;

  request.key = std::move(spent.key);
  request.key.clear();
  request.partition = std::move(spent.partition);
  request.partition.clear();
  request.key.reserve(envelope.scheme.size() + 3 + authority.size() + head.target.size());
  append_site(request.key, envelope.scheme, authority);
  // The origin sees Host as it was sent, and may answer another spelling with another page.
  if (std::string_view(request.key).substr(envelope.scheme.size() + 3) != authority)
    append(request.partition, "host: ", authority, '\n');
  if (envelope.is_fragment) {
    request.key.append(head.target);
  } else {
    request.has_ignored_parameters = append_clean_target(request.key, head.target, route);
  }

  request.bypass = bypass_by_request_line(head, envelope, route, routes);
  if (!request.bypass && !route.bypass_headers.empty())
    request.bypass = bypass_by_pattern(head.fields, route);
  head.fields.for_each_among(route.credential_headers.filter, [&](http::Field field) {
    if (lists_header(route.credential_headers, field.name))
      request.credentials = {Reason::credentials, field.name};
  });
  if (route.bypasses_credentials && request.credentials && !request.bypass)
    request.bypass = request.credentials;
  const Asked asked{head.method, envelope.scheme, authority, head.target};
  head.fields.for_each_among(fields_with_rules, [&](http::Field field) {
    if (const Reason reason = bypass_by_field(field, asked); reason != Reason::none && !request.bypass)
      request.bypass = {reason, reason == Reason::stream ? "" : field.name};
    request.is_ranged |= http::iequals(field.name, "Range") && head.is_get();
    request.is_conditional |= http::istarts_with(field.name, "If-");
  });
  read_cookies(request);
  if (route.split_mobile && is_phone(head.fields.value("User-Agent")))
    append(request.partition, "user-agent: ", stock_phone, '\n');
  append_forwarded_location(request.partition, head.fields, &asked);
  return request;
}

std::string former_partition(const Request& request) {
  const Asked asked = request.asked();
  std::string location;
  append_forwarded_location(location, request.head->fields, &asked);
  std::string partition = request.partition.substr(
      0, request.partition.size() - std::min(location.size(), request.partition.size()));
  append_forwarded_location(partition, request.head->fields, nullptr);
  return partition;
}

}  // namespace herdless::policy
