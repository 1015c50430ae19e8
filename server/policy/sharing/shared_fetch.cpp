#include "policy/sharing/shared_fetch.hpp"

#include <set>
#include <utility>

#include "http/caching/coding.hpp"
#include "http/caching/negotiation.hpp"
#include "http/message/cookies.hpp"
#include "policy/request/device.hpp"
#include "policy/request/forwarding.hpp"
#include "policy/sharing/audience.hpp"

namespace herdless::policy {
namespace {

// These say how one client wants the page sent, and not which page it wants.
constexpr auto reader_headers = http::name_list({"If-None-Match", "If-Modified-Since", "If-Range", "Range",
                                                 "Request-Range", "Cache-Control", "Pragma", "Expect"});

std::string_view encoding_class(const Request& request, std::string_view vary) {
  if (request.route->compress && !vary_lists(vary, "Accept-Encoding")) return "identity";
  const http::EncodingWeights weights = http::encoding_weights(request.head->fields);
  if (weights.br > 0) return weights.gzip > 0 ? "br, gzip" : "br";
  return weights.gzip > 0 ? "gzip" : "identity";
}

void append_kept_cookies(std::string& out, const Request& request, bool keep_credentials) {
  const size_t start = out.size();
  http::for_each_cookie(request.head->fields, [&](http::Cookie cookie) {
    const CookieRole role = role_of_cookie(cookie.name, *request.route);
    if (role == CookieRole::key || (role == CookieRole::credential && keep_credentials))
      append(out, out.size() == start ? "" : "; ", cookie.pair);
  });
}

// A gateway's copy of the method or the URL would bring back what a shared fetch leaves out.
bool copies_request_line(const Request& request, http::Field field) {
  return (lists_header(override_headers, field.name) || same_header(field.name, "X-Forwarded-Uri")) &&
         repeats_request(field, request.asked());
}

void assign_variant_values(std::string& values, const Request& request, std::string_view vary) {
  values.clear();
  if (!request.partition.empty()) values = request.partition;
  for (std::string_view names = vary; !names.empty();) {
    if (audience::is_name(names)) return audience::append_values(values, request, vary, names);
    const std::string_view name = http::take_until(names, ',');
    values.push_back('\r');  // no field value holds one
    if (name == "accept-encoding") {
      values.append(encoding_class(request, name));
    } else if (name == "cookie") {
      // Key cookies are in the partition already.
      if (request.is_personal()) append_kept_cookies(values, request, true);
    } else if (!http::is_one_of(name, reader_headers) &&
               !copies_request_line(request, {name, request.head->fields.value(name)}) &&
               (request.is_personal() || !lists_header(request.route->credential_headers, name))) {
      http::append_normalised(values, request.head->fields, name);
    }
  }
}

}  // namespace

bool vary_lists(std::string_view vary, std::string_view name) {
  while (!vary.empty()) {
    if (http::iequals(http::take_until(vary, ','), name)) return true;
  }
  return false;
}

bool is_withheld(std::string_view name, const Route& route, std::string_view vary) {
  static constexpr auto always =
      std::to_array<std::string_view>({"Host", "Via", "X-Request-Id", "Cookie", "Accept-Encoding"});
  return route.forwarded_headers && !lists_header(*route.forwarded_headers, name) &&
         !vary_lists(vary, name) && !http::is_one_of(name, always) && !is_forwarding_header(name) &&
         !lists_header(route.credential_headers, name) && !lists_header(route.key_headers, name);
}

std::optional<std::string> vary_under(const Route& route, const http::Fields& answer, bool one_encoding) {
  std::set<std::string> names;
  for (const std::string& name : route.key_headers) names.insert(http::lowercase(name));
  answer.for_each_item("Vary", [&](std::string_view name) {
    if (name == "*" || !(lists_header(route.ignored_vary, name) || tells_device(name, route)))
      names.insert(http::lowercase(name));
  });
  if (http::is_encoded(answer)) names.insert("accept-encoding");
  if (one_encoding) names.erase("accept-encoding");
  std::string joined;
  for (const std::string& name : names) {
    if (name == "*" || !http::is_token(name)) return std::nullopt;
    append(joined, joined.empty() ? "" : ",", name);
  }
  return joined;
}

std::string variant_values(const Request& request, std::string_view vary) {
  std::string values;
  assign_variant_values(values, request, vary);
  return values;
}

bool VariantMatcher::operator()(std::string_view vary, std::string_view values) {
  if (vary.empty()) return values == request_.partition;
  // These are kept between requests, so that a hit allocates nothing.
  thread_local Variant own;
  thread_local const VariantMatcher* user = nullptr;
  if (!std::exchange(has_values_, true) || user != this || own.vary != vary) {
    user = this;
    if (own.vary != vary) own.vary = vary;
    assign_variant_values(own.values, request_, vary);
  }
  return own.values == values;
}

void replay_variant(const Variant& variant, http::Fields& request) {
  std::string_view values = variant.values;
  for (std::string_view partition = http::take_until(values, '\r'); !partition.empty();) {
    std::string_view value = http::take_until(partition, '\n');
    const std::string_view name = http::take_until(value, ':');
    if (name == "host" || name == "user-agent") request.remove(name);
    request.add(name, http::trim(value));
  }
  for (std::string_view names = variant.vary; !names.empty();) {
    const std::string_view name = http::take_until(names, ',');
    std::string_view value = http::take_until(values, '\r');
    if (name == audience::network)
      request.set("X-Forwarded-For", value.empty() ? internet_placeholder : value);
    if (name.starts_with(audience::type))
      request.set("Accept", value.empty() ? name.substr(audience::type.size()) : value);
    if (name == "cookie" || audience::is_name(name)) continue;
    request.remove(name);
    if (value.empty()) continue;
    if (value.ends_with(',')) value.remove_suffix(1);
    request.add(name, value);
  }
}

http::RequestHead shared_request(const Request& request, std::string_view vary, bool keep_credentials) {
  const Route& route = *request.route;
  http::RequestHead shared{"GET", std::string(request.clean_target()), 11, {}};
  shared.fields.reserve(request.head->fields.size() + 1, request.head->fields.wire().size() + 32);
  for (const http::Field field : request.head->fields) {
    const bool rewritten = http::iequals(field.name, "Cookie") ||
                           http::iequals(field.name, "Accept-Encoding") || tells_device(field.name, route);
    if (rewritten || lists_header(reader_headers, field.name) || is_withheld(field.name, route, vary) ||
        copies_request_line(request, field))
      continue;
    if (keep_credentials || !lists_header(route.credential_headers, field.name))
      shared.fields.add(field.name, field.value);
  }
  std::string cookies;
  append_kept_cookies(cookies, request, keep_credentials);
  if (!cookies.empty()) shared.fields.add("Cookie", cookies);
  if (route.split_mobile)
    shared.fields.add("User-Agent", agent_for_shared_fetch(request.head->fields.value("User-Agent")));
  shared.fields.add("Accept-Encoding", encoding_class(request, vary));
  return shared;
}

void drop_credentials(Request& request, http::RequestHead& head) {
  std::string cookies;
  append_kept_cookies(cookies, request, false);
  head.fields.remove_if([&](http::Field field) {
    return http::iequals(field.name, "Cookie") || lists_header(request.route->credential_headers, field.name);
  });
  if (!cookies.empty()) head.fields.add("Cookie", cookies);
  request.credentials = {};
  request.has_ignored_cookies = false;
}

bool stands_for_shared_fetch(const Request& request, const http::ResponseHead& answer,
                             std::string_view vary) {
  if (!request.head->is_get() || request.has_extras() || request.route->split_mobile) return false;
  if (request.is_ranged && answer.status != 200) return false;
  for (const http::Field field : request.head->fields) {
    if (is_withheld(field.name, *request.route, vary)) return false;
    // A header that names the path alone may have hidden the query from the app.
    if (copies_request_line(request, field) && !field.value.ends_with(http::query_of(request.head->target)))
      return false;
  }
  if (!http::is_encoded(answer.fields)) return true;
  const std::string_view vary_of_a_shared_fetch = http::forbids_transforming(answer.fields) ? vary : "";
  return request.head->fields.joined("Accept-Encoding") == encoding_class(request, vary_of_a_shared_fetch);
}

}  // namespace herdless::policy
