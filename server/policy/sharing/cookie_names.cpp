#include "policy/sharing/cookie_names.hpp"

#include <algorithm>

namespace herdless::policy {
namespace {

constexpr std::string_view analytics =
    "_ga _ga_* _gat _gat_* _gac_* _gaexp _gid _gcl_* __utm* __gads __gpi _fbp _fbc _hjid _hjptid "
    "_hjSession* _hjAbsoluteSessionInProgress _hjIncludedIn* _hjIncludedInSessionSample* _hjFirstSeen "
    "_hjTLDTest _hjCookieTest _hjLocalStorageTest _hjViewportId _hjUserAttributes* _hjCachedUserAttributes "
    "_hjHasCachedUserAttributes _hjClosedSurveyInvites _hjDone* _hjMinimized* _hjShownFeedbackMessage "
    "_hjRecording* _pk_id* _pk_ref* _pk_ses.* _pk_cvar* _pk_hsr* _pk_testcookie* _clck _clsk _uetsid "
    "_uetvid _ttp _pin_unauth _ym_* __hstc __hssc __hssrc hubspotutk _dc_gtm_* __eoi _gtmeec FPID FPLC FPAU "
    "FPGSID AMCV_* AMCVS_* s_cc s_sq s_fid s_vi s_ecid kndctr_* utag_main* ajs_anonymous_id ajs_user_id "
    "ajs_group_id amplitude_id* AMP_* AMP_TOKEN mp_*_mixpanel ph_*_posthog _hp2_* _dd_s dtCookie* dtPC* "
    "dtSa* dtLatC* rxVisitor* rxvt* ai_user ai_session sbjs_* sbjs_session tk_ai tk_qs tk_lr tk_or tk_r3d "
    "_mkto_trk _rdt_uuid _scid _scid_r _tt_enable_cookie ttcsid ttcsid_* _twpid li_fat_id _uetmsclkid "
    "__kla_id _cb _cb_svref _chartbeat* _parsely_* _parsely_session __qca cto_bundle mtm_consent "
    "mtm_consent_removed mtm_cookie_consent Hm_lvt_* Hm_lpvt_* intercom-id-* intercom-device-id-* "
    "messagesUtk __hs_* _ce.* _cs_c _cs_cvars _cs_id _cs_s _cs_s_ctx _cs_ex _cs_optout _cs_rl "
    "_cs_root-domain _cs_same_site _cs_debug _cs_mk* _cs_tld*";
constexpr std::string_view consent_managers =
    "OptanonConsent OptanonAlertBoxClosed OTAdditionalConsentString OTGPPConsent eupubconsent* euconsent* "
    "addtl_consent usprivacy CookieConsent CookieConsentBulkSetting-* cookieconsent_* cookieyes-consent "
    "cky-* cookielawinfo-checkbox-* viewed_cookie_policy CookieLawInfoConsent cmplz_* borlabs-cookie "
    "cookie_notice_accepted moove_gdpr_popup didomi_token _iub_cs-* osano_consentmanager* consentUUID "
    "consentDate _sp_id.* _sp_ses.* _sp_root_domain_test_* _sp_v1_* _sp_su _sp_krux "
    "_sp_enable_dfp_personalized_ads notice_behavior notice_preferences notice_gdpr_prefs cmapi_* "
    "TAsessionID klaro tarteaucitron axeptio_* axeptio_authorized_vendors cc_cookie CookieScriptConsent "
    "CookieControl CookieInformationConsent __cmpcc* __cmpconsent* FCCDCF FCNEC wordpress_test_cookie";
constexpr std::string_view load_balancers =
    "AWSALB AWSALBCORS AWSALBTG AWSALBTGCORS AWSALBAPP-* AWSELB AWSELBCORS ARRAffinity ARRAffinitySameSite "
    "ApplicationGatewayAffinity* ASLBSA ASLBSACORS GCLB GCILB __cflb BIGipServer* SERVERID ROUTEID "
    "INGRESSCOOKIE";
constexpr std::string_view bot_screens =
    "__cf_bm _cfuvid cf_clearance __cfruid __cfseq __cfwaitingroom* cf_chl_* _abck ak_bmsc bm_sz bm_sv bm_mi "
    "bm_so bm_s datadome _px _px2 _px3 _pxvid _pxhd _pxde pxcts incap_ses_* visid_incap_* nlbi_* reese84 "
    "aws-waf-token _GRECAPTCHA sucuri_cloudproxy_uuid_* __ddg* techaro.lol-anubis-* techaro.lol-anubis-auth* "
    "__stripe_mid __stripe_sid";

uint32_t start_of(std::string_view name) {
  const auto byte = [&](size_t at) -> uint32_t { return static_cast<unsigned char>(name[at]); };
  return name.size() < 3 ? 0 : byte(0) << 16U | byte(1) << 8U | byte(2);
}

}  // namespace

const Names& third_party_cookies() {
  static const Names all = http::words_in({analytics, consent_managers, load_balancers, bot_screens});
  return all;
}

bool is_third_party_cookie(std::string_view name) {
  static const CookiePatterns patterns(third_party_cookies());
  return patterns.match(name);
}

bool is_like_session(std::string_view name) {
  thread_local std::string lower;  // reused, so that a hit allocates nothing
  lower.clear();
  http::append_lowercase(lower, name);
  // Some are parts of token, login, logged_in, member, remember and antiforgery. The end of a name counts as
  // an underscore.
  return http::contains_any(lower += '_', {"sess", "csrf", "xsrf", "auth", "oken", "ogin", "ogge", "memb",
                                           "forg", "nonc", "sid_", "sid-", "sid.", "jwt_", "jwt-", "jwt."});
}

CookiePatterns::CookiePatterns(Names names) : names_(std::move(names)) {
  for (uint32_t i = 0; i < names_.size(); ++i) {
    const std::string& pattern = names_[i];
    const bool excludes_sessions = pattern.find('*') != std::string::npos && !is_like_session(pattern) &&
                                   std::ranges::count(third_party_cookies(), pattern) > 0;
    by_start_.push_back({start_of(http::before(pattern, '*')), i, excludes_sessions});
  }
  std::ranges::stable_sort(by_start_, {}, &Item::start);
}

bool CookiePatterns::match(std::string_view name) const {
  for (const uint32_t start : {start_of(name), 0U}) {
    for (auto item = std::ranges::lower_bound(by_start_, start, {}, &Item::start);
         item != by_start_.end() && item->start == start; ++item) {
      if (http::glob_matches(names_[item->index], name) &&
          !(item->excludes_sessions && is_like_session(name)))
        return true;
    }
  }
  return false;
}

}  // namespace herdless::policy
