#include "config/built_in_lists.hpp"

#include "http/text.hpp"

namespace herdless::config {

using policy::Names;

Names cookies_ignored_from_the_first() {
  return {"_ga",     "_ga_*",      "_gat",    "_gat_*",  "_gac_*",      "_gaexp", "_gid",   "_gcl_*",
          "__utm*",  "__gads",     "__gpi",   "_fbp",    "_fbc",        "_hj*",   "_pk_*",  "_clck",
          "_clsk",   "_uetsid",    "_uetvid", "_ttp",    "_pin_unauth", "_ym_*",  "__hstc", "__hssc",
          "__hssrc", "hubspotutk", "__cf_bm", "_cfuvid", "cf_clearance"};
}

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
  constexpr std::string_view consent_managers =
      "OptanonConsent OptanonAlertBoxClosed OTAdditionalConsentString OTGPPConsent eupubconsent* euconsent* "
      "addtl_consent usprivacy CookieConsent CookieConsentBulkSetting-* cookieconsent_* cookieyes-consent "
      "cky-* "
      "cookielawinfo-checkbox-* viewed_cookie_policy CookieLawInfoConsent cmplz_* borlabs-cookie "
      "cookie_notice_accepted moove_gdpr_popup didomi_token _iub_cs-* osano_consentmanager* consentUUID "
      "consentDate _sp_* notice_behavior notice_preferences notice_gdpr_prefs cmapi_* TAsessionID klaro "
      "tarteaucitron axeptio_* cc_cookie CookieScriptConsent CookieControl CookieInformationConsent "
      "__cmpcc* __cmpconsent* FCCDCF FCNEC wp_consent_* wordpress_test_cookie ";
  constexpr std::string_view load_balancers =
      "AWSALB AWSALBCORS AWSALBTG AWSALBTGCORS AWSALBAPP-* AWSELB AWSELBCORS ARRAffinity ARRAffinitySameSite "
      "ApplicationGatewayAffinity* ASLBSA ASLBSACORS GCLB GCILB __cflb BIGipServer* SERVERID ROUTEID "
      "INGRESSCOOKIE ";
  constexpr std::string_view bot_screens =
      "__cfruid __cfseq __cfwaitingroom* cf_chl_* _abck ak_bmsc bm_sz bm_sv bm_mi bm_so bm_s datadome _px "
      "_px2 "
      "_px3 _pxvid _pxhd _pxde pxcts incap_ses_* visid_incap_* nlbi_* reese84 aws-waf-token _GRECAPTCHA "
      "sucuri_cloudproxy_uuid_* __ddg* techaro.lol-anubis-* __stripe_mid __stripe_sid ";
  constexpr std::string_view analytics =
      "_dc_gtm_* __eoi _gtmeec FPID FPLC FPAU FPGSID AMCV_* AMCVS_* s_cc s_sq s_fid s_vi s_ecid kndctr_* "
      "utag_main* ajs_anonymous_id ajs_user_id ajs_group_id amplitude_id* AMP_* mp_*_mixpanel ph_*_posthog "
      "_hp2_* _dd_s dtCookie* dtPC* dtSa* dtLatC* rxVisitor* rxvt* ai_user ai_session sbjs_* tk_ai tk_qs "
      "tk_lr "
      "tk_or tk_r3d _mkto_trk _rdt_uuid _scid _scid_r _tt_enable_cookie ttcsid* _twpid li_fat_id _uetmsclkid "
      "__kla_id _cb _cb_svref _chartbeat* _parsely_* __qca cto_bundle mtm_* Hm_lvt_* Hm_lpvt_* intercom-id-* "
      "intercom-device-id-* messagesUtk __hs_* _ce.* _cs_*";
  Names names = cookies_ignored_from_the_first();
  for (std::string_view words : {consent_managers, load_balancers, bot_screens, analytics}) {
    while (!words.empty()) names.emplace_back(http::take_until(words, ' '));
  }
  return names;
}

}  // namespace herdless::config
