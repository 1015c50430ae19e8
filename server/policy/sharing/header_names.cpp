#include "policy/sharing/header_names.hpp"

#include <cstring>

#include "policy/request/addresses.hpp"
#include "policy/routing/gateway.hpp"
#include "policy/routing/route.hpp"

namespace herdless::policy {
namespace {

// These are in lower case. A name may end in `*`, but not where the same prefix also carries an identity, as
// `cf-` and `x-forwarded-` do. A browser's usual names are spelled out as well, since that is the quicker
// lookup.
constexpr std::string_view of_browsers =
    "host cookie accept accept-charset accept-encoding accept-language user-agent referer origin "
    "cache-control pragma priority dnt sec-gpc upgrade-insecure-requests range request-range if-range "
    "if-match if-none-match if-modified-since if-unmodified-since content-type content-length date "
    "early-data sec-fetch-site sec-fetch-mode sec-fetch-user sec-fetch-dest sec-fetch-* sec-ch-ua "
    "sec-ch-ua-mobile sec-ch-ua-platform sec-ch-* save-data device-memory rtt downlink ect dpr width "
    "viewport-width purpose sec-purpose x-purpose x-moz sec-speculation-tags service-worker alt-used ua-cpu "
    "attribution-reporting-* x-client-data x-browser-channel x-browser-copyright x-browser-validation "
    "x-browser-year sec-ms-gec sec-ms-gec-version x-playback-session-id icy-metadata "
    "getcontentfeatures.dlna.org";
constexpr std::string_view of_libraries_and_crawlers =
    "expect http2-settings postman-token from a-im amp-cache-transform signature-agent x-fb-crawlerbot";
constexpr std::string_view of_any_proxy =
    "via cdn-loop max-forwards x-forwarded-for x-forwarded-proto x-forwarded-server x-nginx-proxy "
    "x-client-port x-request-id x-correlation-id x-trace-id x-request-start x-queue-start x-varnish";
constexpr std::string_view of_cdns =
    "cf-ray cf-ipcountry cf-connecting-o2o cf-pseudo-ipv4 cf-ew-via cf-worker cf-request-id cf-warp-tag-id "
    "cf-ja3-hash cf-ja4 x-amz-cf-id cloudfront-viewer-* cloudfront-is-* fastly-client fastly-ff fastly-ssl "
    "fastly-orig-accept-encoding x-timer x-sigsci-requestid x-sigsci-edgemodule akamai-origin-hop "
    "akamai-grn x-akamai-config-log-detail x-akamai-request-id x-azure-ref x-azure-ref-originshield "
    "x-azure-requestchain x-azure-requestchainv2 x-azure-ja4-fingerprint cdn-requestid cdn-connectionid "
    "cdn-ja4 cdn-loopcount cdn-proxyver cdn-serverid cdn-serverzone cdn-pullzoneid cdn-requestcountrycode "
    "cdn-requeststatecode cdn-mobiledevice x-sucuri-country incap-proxy-* x-vercel-id x-vercel-ja4-digest "
    "x-vercel-ip-* x-vercel-internal-* x-vercel-proxy-signature x-vercel-proxy-signature-ts x-nf-request-id "
    "x-nf-request-start x-nf-trace-span-id x-nf-geo";
constexpr std::string_view of_load_balancers =
    "x-amzn-trace-id x-amzn-requestid x-amzn-tls-version x-amzn-tls-cipher-suite x-cloud-trace-context "
    "x-appengine-request-log-id function-execution-id x-appgw-trace-id x-arr-log-id x-waws-unencoded-url "
    "x-forwarded-tlsversion connect-time total-route-time x-heroku-queue-wait-time x-heroku-dynos-in-use "
    "fly-request-id fly-region fly-traceparent fly-tracestate rndr-id render-proxy-ttl x-railway-request-id "
    "x-railway-edge x-envoy-attempt-count x-envoy-expected-rq-timeout-ms x-envoy-decorator-operation "
    "x-envoy-force-trace x-envoy-peer-metadata x-envoy-peer-metadata-id x-envoy-downstream-service-cluster "
    "x-envoy-downstream-service-node x-client-trace-id x-kong-request-id kong-request-id";
constexpr std::string_view of_tracing =
    "traceparent tracestate baggage b3 x-b3-* uber-trace-id jaeger-debug-id sentry-trace "
    "elastic-apm-traceparent grpc-trace-bin x-ot-span-context ot-tracer-* x-datadog-* newrelic x-newrelic-* "
    "x-dynatrace x-dynatrace-* x-dtpc x-dtc x-dtreferer x-instana-* singularityheader adrum sw8 sw8-x sw6 "
    "request-id request-context x-ms-request-id x-ms-request-root-id x-ms-client-request-id";

// A header's name has only the characters of a token, so setting this bit changes nothing but a letter's
// case.
template <typename Word>
[[gnu::always_inline]] inline Word lower_word_at(std::string_view name, size_t at) {
  Word word;
  std::memcpy(&word, name.data() + at, sizeof(Word));
  return word | static_cast<Word>(0x2020202020202020);
}

// Gives the first and the last 8 characters, which cover a name of up to 16. This must be quick, since every
// hit on a page without cache headers looks up each of its request's headers.
[[gnu::always_inline]] inline std::pair<uint64_t, uint64_t> ends_of(std::string_view name) {
  const size_t size = name.size();
  if (size >= 8) return {lower_word_at<uint64_t>(name, 0), lower_word_at<uint64_t>(name, size - 8)};
  if (size >= 4) return {lower_word_at<uint32_t>(name, 0), lower_word_at<uint32_t>(name, size - 4)};
  if (size >= 2) return {lower_word_at<uint16_t>(name, 0), lower_word_at<uint16_t>(name, size - 2)};
  return {};
}

struct HarmlessName {
  [[gnu::always_inline]] bool is(std::string_view other, std::pair<uint64_t, uint64_t> its_ends) const {
    if (ends != its_ends || name.size() != other.size()) return false;
    for (size_t at = 8; at + 8 < name.size(); at += 8) {
      if (lower_word_at<uint64_t>(name, at) != lower_word_at<uint64_t>(other, at)) return false;
    }
    return true;
  }

  std::string_view name;
  std::pair<uint64_t, uint64_t> ends;
};

class HarmlessHeaders {
 public:
  HarmlessHeaders() {
    for (std::string_view words :
         {of_browsers, of_libraries_and_crawlers, of_any_proxy, of_cdns, of_load_balancers, of_tracing}) {
      while (!words.empty()) add(http::take_until(words, ' '));
    }
    prefixes_.filter = http::NameFilter(prefixes_.names);
  }

  [[gnu::always_inline]] bool has_name(std::string_view name, http::Signature signature) const {
    const auto ends = ends_of(name);
    for (size_t place = signature; !names_[place].name.empty(); place = next(place)) {
      if (names_[place].is(name, ends)) return true;
    }
    return false;
  }
  bool has_prefix_of(std::string_view name) const { return lists_header(prefixes_, name); }

 private:
  static size_t next(size_t place) { return (place + 1) % http::signature_count; }

  void add(std::string_view name) {
    if (name.ends_with('*')) return prefixes_.names.push_back(name);
    size_t place = http::signature_of(name);
    while (!names_[place].name.empty()) place = next(place);
    names_[place] = {name, ends_of(name)};
  }

  std::array<HarmlessName, http::signature_count> names_;  // each at or after its signature
  http::NameList<std::vector<std::string_view>> prefixes_;
};

const HarmlessHeaders harmless_headers;

}  // namespace

bool is_harmless_header(std::string_view name) {
  if (harmless_headers.has_name(name, http::signature_of(name))) return true;
  // The client's network, the key or a bypass already accounts for each of these.
  if (holds_client_address(name) || http::iequals(name, "Forwarded") ||
      lists_header(location_headers, name) || lists_header(override_headers, name))
    return true;
  return harmless_headers.has_prefix_of(name) && !is_like_secret(name);
}

void add_other_headers(const http::Fields& request, std::vector<http::Field>& others) {
  for (auto each = request.begin(), end = request.end(); each != end; ++each) {
    const http::Field field = *each;
    if (!harmless_headers.has_name(field.name, each.signature()) && !is_harmless_header(field.name))
      others.push_back(field);
  }
}

bool is_like_secret(std::string_view name) {
  thread_local std::string lower;  // kept, so that a hit allocates nothing
  lower.clear();
  http::append_lowercase(lower, name);
  if (lower == "surrogate-key" || lower == "xkey" || lower == "www-authenticate") return false;
  if (http::contains_any(lower, {"auth",   "token",      "secret", "key",       "pass",
                                 "sess",   "sig",        "nonce",  "jwt",       "csrf",
                                 "xsrf",   "credential", "otp",    "ticket",    "cert",
                                 "bearer", "login",      "hmac",   "principal", "websocket-protocol"}))
    return true;
  return lower == "code" || lower == "state" || lower == "sid" || lower == "pwd" || lower.ends_with("-sid");
}

}  // namespace herdless::policy
