#include "policy/route.hpp"

#include <algorithm>

#include "http/text.hpp"

namespace herdless::policy {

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

bool matches_any(const Names& patterns, std::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](const std::string& pattern) { return http::glob_matches(pattern, name); });
}

}  // namespace herdless::policy
