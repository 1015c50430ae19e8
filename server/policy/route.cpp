#include "policy/route.hpp"

#include <algorithm>

#include "http/text.hpp"
#include "http/url.hpp"

namespace herdless::policy {
namespace {

// A pattern without a port matches every port, and a final dot names the same host.
bool host_matches(std::string_view pattern, std::string_view authority) {
  if (pattern == "*") return true;
  std::string_view host = http::host_of(authority);
  if (host.ends_with('.')) host.remove_suffix(1);
  const std::string_view port = http::port_of(pattern);
  thread_local std::string lower;  // kept, like `decoded` below, so that a hit allocates nothing
  lower = host;
  for (char& c : lower) c = http::to_lower(c);
  return http::glob_matches(http::host_of(pattern), lower) &&
         (port.empty() || http::glob_matches(port, http::port_of(authority)));
}

}  // namespace

Names default_ignored_parameters() {
  return {"utm_*",     "gclid",   "gclsrc", "gbraid",      "wbraid",  "gad_source", "gad_campaignid",
          "dclid",     "srsltid", "fbclid", "igshid",      "msclkid", "twclid",     "ttclid",
          "li_fat_id", "yclid",   "mc_cid", "mc_eid",      "_ga",     "_gl",        "_hsenc",
          "_hsmi",     "mkt_tok", "mtm_*",  "pk_campaign", "pk_kwd"};
}

Names default_credential_headers() {
  return {"Authorization",
          "X-Api-Key",
          "Api-Key",
          "X-Auth-*",
          "X-Access-Token",
          "X-Session-Token",
          "Private-Token",
          "Remote-User",
          "X-Remote-User",
          "X-Forwarded-User",
          "X-Forwarded-Email",
          "X-Forwarded-Access-Token",
          "X-Forwarded-Client-Cert",
          "Cf-Access-Jwt-Assertion",
          "X-Amzn-Oidc-*",
          "X-Goog-Iap-Jwt-Assertion"};
}

Names default_ignored_cookies() {
  return {"_ga",     "_ga_*",      "_gat",    "_gat_*",  "_gac_*",      "_gaexp", "_gid",   "_gcl_*",
          "__utm*",  "__gads",     "__gpi",   "_fbp",    "_fbc",        "_hj*",   "_pk_*",  "_clck",
          "_clsk",   "_uetsid",    "_uetvid", "_ttp",    "_pin_unauth", "_ym_*",  "__hstc", "__hssc",
          "__hssrc", "hubspotutk", "__cf_bm", "_cfuvid", "cf_clearance"};
}

uint64_t digest_of_rules(const Route& route) {
  std::string text = concat(route.cache ? 'c' : '-', route.ttl_mode == TtlMode::force ? 'f' : '-',
                            route.compress ? 'z' : '-');
  for (std::optional<Names> names : std::initializer_list<std::optional<Names>>{
           route.ignored_parameters, route.bypass_parameters, route.credential_headers.names,
           route.forwarded_headers, route.ignored_cookies, route.session_cookies, route.key_cookies}) {
    text.push_back(names ? '[' : '-');
    if (!names) continue;
    std::sort(names->begin(), names->end());
    for (const std::string& name : *names) append(text, name, ',');
  }
  uint64_t digest = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : text) digest = (digest ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return digest;
}

const Route& find_route(const Routes& routes, std::string_view authority, std::string_view path) {
  // The origin decodes the path, so `/%61dmin` must match the route of `/admin`.
  thread_local std::string decoded;
  if (path.find('%') != std::string_view::npos)
    path = decoded = http::percent_decode(path, std::move(decoded));
  return *std::find_if(routes.begin(), routes.end() - 1, [&](const Route& route) {
    return http::glob_matches(route.path, path) && host_matches(route.host, authority);
  });
}

bool matches_any(const Names& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return http::glob_matches(pattern, name); });
}

}  // namespace herdless::policy
