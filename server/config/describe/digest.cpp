#include "config/describe/digest.hpp"

#include "config/settings/route_types.hpp"

namespace herdless::config {
namespace {

// The built-in lists of ignored cookies that releases have stored pages with. They never change.
constexpr std::string_view ignored_by_0_1 =
    "_ga _ga_* _gat _gat_* _gac_* _gaexp _gid _gcl_* __utm* __gads __gpi _fbp _fbc _hj* _pk_* _clck _clsk "
    "_uetsid _uetvid _ttp _pin_unauth _ym_* __hstc __hssc __hssrc hubspotutk __cf_bm _cfuvid cf_clearance";
constexpr std::string_view also_ignored_by_0_2 =
    "OptanonConsent OptanonAlertBoxClosed OTAdditionalConsentString OTGPPConsent eupubconsent* euconsent* "
    "addtl_consent usprivacy CookieConsent CookieConsentBulkSetting-* cookieconsent_* cookieyes-consent "
    "cky-* cookielawinfo-checkbox-* viewed_cookie_policy CookieLawInfoConsent cmplz_* borlabs-cookie "
    "cookie_notice_accepted moove_gdpr_popup didomi_token _iub_cs-* osano_consentmanager* consentUUID "
    "consentDate _sp_* notice_behavior notice_preferences notice_gdpr_prefs cmapi_* TAsessionID klaro "
    "tarteaucitron axeptio_* cc_cookie CookieScriptConsent CookieControl CookieInformationConsent __cmpcc* "
    "__cmpconsent* FCCDCF FCNEC wp_consent_* wordpress_test_cookie AWSALB AWSALBCORS AWSALBTG AWSALBTGCORS "
    "AWSALBAPP-* AWSELB AWSELBCORS ARRAffinity ARRAffinitySameSite ApplicationGatewayAffinity* ASLBSA "
    "ASLBSACORS GCLB GCILB __cflb BIGipServer* SERVERID ROUTEID INGRESSCOOKIE __cfruid __cfseq "
    "__cfwaitingroom* cf_chl_* _abck ak_bmsc bm_sz bm_sv bm_mi bm_so bm_s datadome _px _px2 _px3 _pxvid "
    "_pxhd _pxde pxcts incap_ses_* visid_incap_* nlbi_* reese84 aws-waf-token _GRECAPTCHA "
    "sucuri_cloudproxy_uuid_* __ddg* techaro.lol-anubis-* __stripe_mid __stripe_sid _dc_gtm_* __eoi _gtmeec "
    "FPID FPLC FPAU FPGSID AMCV_* AMCVS_* s_cc s_sq s_fid s_vi s_ecid kndctr_* utag_main* ajs_anonymous_id "
    "ajs_user_id ajs_group_id amplitude_id* AMP_* mp_*_mixpanel ph_*_posthog _hp2_* _dd_s dtCookie* dtPC* "
    "dtSa* dtLatC* rxVisitor* rxvt* ai_user ai_session sbjs_* tk_ai tk_qs tk_lr tk_or tk_r3d _mkto_trk "
    "_rdt_uuid _scid _scid_r _tt_enable_cookie ttcsid* _twpid li_fat_id _uetmsclkid __kla_id _cb _cb_svref "
    "_chartbeat* _parsely_* __qca cto_bundle mtm_* Hm_lvt_* Hm_lpvt_* intercom-id-* intercom-device-id-* "
    "messagesUtk __hs_* _ce.* _cs_*";

// A list is spelled `[a,b,`. Any other value has no comma at its end, and stays as it is.
std::string without(const policy::Names& left_out, const std::string& value) {
  if (left_out.empty() || !value.starts_with('[') || !value.ends_with(',')) return value;
  std::string kept = "[";
  for (std::string_view rest = std::string_view(value).substr(1); !rest.empty();) {
    const std::string_view name = http::take_until(rest, ',');
    if (std::ranges::count(left_out, name) == 0) append(kept, name, ',');
  }
  return kept;
}

}  // namespace

policy::Names ignored_cookies_for_digest(policy::Names ignored) {
  const policy::Names& built_in = policy::third_party_cookies();
  const auto is_ignored = [&](const std::string& name) { return std::ranges::count(ignored, name) > 0; };
  if (!std::ranges::all_of(built_in, is_ignored)) return ignored;
  std::erase_if(ignored, [&](const std::string& name) { return std::ranges::count(built_in, name) > 0; });
  const std::string_view of_0_2 = ignored.empty() ? "" : also_ignored_by_0_2;
  return union_of(http::words_in({ignored_by_0_1, of_0_2}), ignored);
}

uint64_t digest_of(const Type& route, const policy::Names& left_out) {
  std::string all;
  std::map<std::string, std::string> later;
  for_each_setting(route, [&](const std::string& path, const Setting& setting) {
    if (setting.type.keys || setting.sharing == Sharing::unaffected) return;
    if (setting.sharing == Sharing::undeclared)
      throw std::logic_error(path + " must say whether it affects sharing");
    // A preset may key on a cookie that the built-in list ignores.
    std::string value =
        path == "cookies.ignore" ? setting.canonical() : without(left_out, setting.canonical());
    if (setting.sharing == Sharing::affected_in_0_1) {
      all += value;
    } else if (value != setting.canonical_default) {
      later[path] = std::move(value);
    }
  });

  for (const auto& [path, value] : later) append(all, '\n', path, '=', value);
  uint64_t digest = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : all) digest = (digest ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return digest;
}

}  // namespace herdless::config
