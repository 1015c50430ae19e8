#include "config/settings/built_in_lists.hpp"

namespace herdless::config {

using policy::Names;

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

}  // namespace herdless::config
