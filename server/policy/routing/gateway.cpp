#include "policy/routing/gateway.hpp"

#include "http/url/url.hpp"
#include "policy/request/forwarding.hpp"
#include "policy/routing/route.hpp"

namespace herdless::policy {
namespace {

std::string_view port_in_use(std::string_view scheme, std::string_view authority) {
  const std::string_view port = http::port_of(authority);
  return !port.empty() ? port : scheme == "https" ? "443" : "80";
}

bool names_same_host(std::string_view authority, const Asked& asked) {
  return http::host_of(authority) == http::host_of(asked.authority) &&
         port_in_use(asked.scheme, authority) == port_in_use(asked.scheme, asked.authority);
}

bool names_same_url(std::string_view url, const Asked& asked) {
  if (url.starts_with(asked.scheme) && url.substr(asked.scheme.size()).starts_with("://")) {
    url.remove_prefix(asked.scheme.size() + 3);
    const std::string_view authority = http::before(url, '/');
    if (!names_same_host(authority, asked)) return false;
    url.remove_prefix(authority.size());
  }
  return url == asked.target || url == http::path_of(asked.target);
}

bool parameter_repeats_request(std::string_view name, std::string_view value, const Asked& asked) {
  if (value.starts_with('"')) value = http::before(value.substr(1), '"');
  return http::iequals(name, "host") ? names_same_host(value, asked) : http::iequals(value, asked.scheme);
}

}  // namespace

bool repeats_request(http::Field field, const Asked& asked) {
  const auto is = [&](std::initializer_list<std::string_view> names) {
    return lists_header(names, field.name);
  };
  const std::string_view value = field.value;
  const bool is_secure = asked.scheme == "https";
  if (is({"X-Forwarded-Port"})) return value == port_in_use(asked.scheme, asked.authority);
  if (is({"X-Forwarded-Host", "X-Host", "X-Original-Host"})) return names_same_host(value, asked);
  if (is({"X-Original-URL", "X-Original-URI", "X-Rewrite-URL", "X-Forwarded-Uri"}))
    return names_same_url(value, asked);
  if (is({"X-Forwarded-Path", "Path-Info"})) return value == http::path_of(asked.target);
  if (is({"X-Forwarded-Prefix", "Script-Name", "X-Script-Name"})) return value.empty();
  if (is({"X-Forwarded-Ssl", "Front-End-Https"})) return http::iequals(value, is_secure ? "on" : "off");
  if (is({"CF-Visitor"})) return value == (is_secure ? R"({"scheme":"https"})" : R"({"scheme":"http"})");
  if (is({"X-HTTP-Method*", "X-Method-Override"})) return value == asked.method;
  return http::iequals(value, asked.scheme);
}

void append_forwarded_location(std::string& out, const http::Fields& request, const Asked* asked) {
  request.for_each_among(location_headers.filter, [&](http::Field field) {
    if (!lists_header(location_headers, field.name) || (asked != nullptr && repeats_request(field, *asked)))
      return;
    http::append_lowercase(out, field.name);
    append(out, ": ", field.value, '\n');
  });
  for_each_forwarded_parameter(request, [&](std::string_view name, std::string_view value) {
    if (!http::iequals(name, "host") && !http::iequals(name, "proto")) return;
    if (asked == nullptr || !parameter_repeats_request(name, value, *asked))
      append(out, "forwarded: ", http::lowercase(name), '=', value, '\n');
  });
}

std::string without_repeated_location(std::string_view values, std::string_view key) {
  std::string_view partition = http::before(values, '\r');
  values.remove_prefix(partition.size());
  const auto url = partition.empty() ? std::nullopt : http::parse_url(key);
  if (!url) return concat(partition, values);
  Asked asked{"GET", url->scheme, url->authority, url->target};
  std::string kept;
  while (!partition.empty()) {
    const std::string_view line = http::take_until(partition, '\n');
    std::string_view value = line;
    const std::string_view name = http::take_until(value, ':');
    value = http::trim(value);
    if (name == "host") asked.authority = value;
    bool repeats = lists_header(location_headers, name) && repeats_request({name, value}, asked);
    if (name == "forwarded") {
      const std::string_view parameter = http::take_until(value, '=');
      repeats = parameter_repeats_request(parameter, value, asked);
    }
    if (!repeats) append(kept, line, '\n');
  }
  return kept.append(values);
}

}  // namespace herdless::policy
