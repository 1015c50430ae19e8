#include "policy/request/key.hpp"

#include <boost/algorithm/hex.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <set>
#include <span>

#include "http/url/path.hpp"

namespace herdless::policy {
namespace {

std::string_view parameter_name(std::string_view parameter) {
  return http::before(parameter, '=');
}

bool is_ignored(std::string_view parameter, const Route& route) {
  if (!route.kept_parameters) return matches_any(route.ignored_parameters, parameter);
  thread_local std::string decoded;
  decoded = http::percent_decode(parameter, std::move(decoded));
  return !matches_any(*route.kept_parameters, parameter) && !matches_any(*route.kept_parameters, decoded);
}

std::string site_name(std::string_view authority) {
  const std::string host = http::lowercase(http::host_of(authority));
  return host.starts_with("www.") ? host.substr(4) : host;
}

// Only a reserved character means something else once it is escaped.
std::string with_normal_escapes(std::string_view text) {
  constexpr std::string_view reserved = ":/?#[]@!$&'()*+,;=";
  std::string out;
  out.reserve(text.size());
  for (size_t i = 0; i < text.size(); ++i) {
    const int escaped = http::escaped_byte(text.substr(i));
    const bool is_escape = escaped >= 0;
    const char c = is_escape ? static_cast<char>(escaped) : text[i];
    if (is_escape) i += 2;
    if (boost::urls::unreserved_chars(c) || (!is_escape && reserved.find(c) != std::string_view::npos)) {
      out.push_back(c);
    } else {
      boost::algorithm::hex(&c, &c + 1, std::back_inserter(out += '%'));
    }
  }
  return out;
}

}  // namespace

bool append_clean_target(std::string& out, std::string_view target, const Route& route) {
  thread_local std::vector<std::string_view> kept;  // so that a hit allocates nothing
  kept.clear();
  bool dropped = false;
  for (std::string_view query = http::query_of(target); !query.empty();) {
    const std::string_view parameter = http::take_until(query, '&');
    is_ignored(parameter_name(parameter), route) ? void(dropped = true) : kept.push_back(parameter);
  }
  // Parameters with the same name keep their order, since it may matter.
  const auto place = [](std::string_view each) { return std::pair(parameter_name(each), each.data()); };
  const bool reorders = route.sorts_parameters && !std::ranges::is_sorted(kept, {}, place);
  if (reorders) std::ranges::sort(kept, {}, place);
  // With nothing to change the target stays byte for byte, a final `?` or `&` included.
  out.append(dropped || reorders ? http::path_of(target) : target);
  for (size_t i = 0; (dropped || reorders) && i < kept.size(); ++i) append(out, i == 0 ? '?' : '&', kept[i]);
  return dropped;
}

void append_site(std::string& out, std::string_view scheme, std::string_view authority) {
  const std::string_view host = http::host_of(authority);
  append(out, scheme, "://", host);
  for (char& c : std::span(out).last(host.size())) c = http::to_lower(c);
  const std::string_view port = http::port_of(authority);
  if (!port.empty() && port != (scheme == "https" ? "443" : "80")) append(out, ':', port);
}

std::string key_of(const http::Url& url, const Route& route) {
  std::string key;
  append_site(key, url.scheme, url.authority);
  append_clean_target(key, url.target, route);
  return key;
}

std::string key_of(const http::Url& url, const Routes& routes) {
  return key_of(url, routes.find(url));
}

std::string fragment_key_of(const http::Url& url) {
  std::string key;
  append_site(key, url.scheme, url.authority);
  return key.append(url.target);
}

std::vector<std::string> keys_of(const http::Url& url, const Routes& routes) {
  std::vector<std::string> keys{key_of(url, routes)};
  if (std::string whole = fragment_key_of(url); whole != keys.front()) keys.push_back(std::move(whole));
  return keys;
}

std::string_view authority_in(std::string_view key) {
  return http::before(key.substr(std::min(http::before(key, ':').size() + 3, key.size())), '/');
}

std::string_view target_in(std::string_view key) {
  key = http::before(key, slice_mark);
  return key.substr(std::min(http::before(key, ':').size() + 3 + authority_in(key).size(), key.size()));
}

const Route& route_of_key(const Routes& routes, std::string_view key) {
  return routes.find(http::before(key, ':'), authority_in(key), http::path_of(target_in(key)));
}

std::string normal_form(std::string_view key) {
  const std::string_view scheme = http::before(key, ':');
  const std::string_view authority = authority_in(key);
  const std::string target = with_normal_escapes(target_in(key));
  const std::string_view path = http::path_of(target);
  const auto port = http::parse_decimal(http::port_of(authority));
  std::string normal;
  append_site(normal, scheme, port ? concat(http::host_of(authority), ':', *port) : authority);
  append(normal, http::without_dot_segments(path), std::string_view(target).substr(path.size()));
  return normal;
}

bool is_same_site(std::string_view authority, std::string_view other) {
  return site_name(authority) == site_name(other);
}

std::optional<std::string> bypass_parameter(std::string_view target, const Route& route) {
  if (route.bypass_parameters.empty()) return std::nullopt;
  for (std::string_view query = http::query_of(target); !query.empty();) {
    std::string name = http::percent_decode(parameter_name(http::take_until(query, '&')));
    if (matches_any(route.bypass_parameters, name)) return name;
  }
  return std::nullopt;
}

void restore_ignored_parameters(http::ResponseHead& redirect, const http::Url& requested,
                                const Route& route) {
  const auto field = redirect.fields.first("Location");
  if (!http::is_redirect(redirect.status) || !field) return;
  const auto destination = http::resolve(requested, *field);
  if (!destination || !is_same_site(destination->authority, requested.authority)) return;

  std::set<std::string_view> present;
  for (std::string_view query = http::query_of(destination->target); !query.empty();)
    present.insert(parameter_name(http::take_until(query, '&')));
  std::string location(http::before(*field, '#'));
  const std::string_view fragment = field->substr(location.size());
  for (std::string_view query = http::query_of(requested.target); !query.empty();) {
    const std::string_view parameter = http::take_until(query, '&');
    const std::string_view name = parameter_name(parameter);
    if (is_ignored(name, route) && !present.contains(name))
      append(location, location.find('?') == std::string::npos ? '?' : '&', parameter);
  }
  redirect.fields.set("Location", location.append(fragment));
}

}  // namespace herdless::policy
