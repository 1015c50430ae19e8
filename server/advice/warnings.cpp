#include "advice/advice.hpp"
#include "http/caching/cache_control.hpp"
#include "policy/request/request.hpp"

namespace herdless::advice {
namespace {

constexpr size_t most_pages_warned_of = 10;

bool changes(const Trait& trait, const PageEvidence& page, const Evidence& evidence) {
  const auto found = evidence.features.find(trait.feature);
  if (found == evidence.features.end() || found->second.different == 0) return false;
  return trait.is_echoed || std::ranges::any_of(page.study.comparisons, [&](const Comparison& each) {
           return each.result == Comparison::Result::different &&
                  std::ranges::count(each.features, trait.feature) > 0;
         });
}

// Whether a page that was made with it would go to those who lack it.
bool is_overlooked(const Feature& feature, const http::Fields& answer, const policy::Route& route) {
  const bool is_cookie = feature.kind == Feature::Kind::cookie;
  if (!is_cookie && feature.kind != Feature::Kind::header) return false;
  const std::string name = is_cookie ? "Cookie" : feature.name;
  const bool is_kept_apart = answer.has_token("Vary", name) ||
                             policy::lists_header(route.key_headers, name) ||
                             (is_cookie && (policy::matches_any(route.key_cookies, feature.name) ||
                                            policy::matches_any(route.bypass_cookies, feature.name)));
  const http::CacheControl control = http::parse_cache_control(answer);
  const bool is_credential =
      is_cookie ? policy::role_of_cookie(feature.name, route) == policy::CookieRole::credential
                : policy::lists_header(route.credential_headers, name);
  return !is_kept_apart && !control.is_private &&
         (!is_credential || control.is_public || control.s_maxage > 0s);
}

}  // namespace

std::string why_it_looks_personal(const PageEvidence& page, const Evidence& evidence,
                                  const policy::Route& route) {
  if (page.verdict == PageEvidence::Verdict::personal) return concat("it goes by ", page.personal_by());
  for (const Render& render : page.samples->renders) {
    if (route.ttl_mode == policy::TtlMode::force &&
        http::parse_cache_control(render.answer.fields).is_private)
      return "the app calls it private";
    for (const Trait& trait : render.traits) {
      if (changes(trait, page, evidence) && is_overlooked(trait.feature, render.answer.fields, route))
        return "it goes by " + trait.feature.text();
    }
  }
  return "";
}

std::vector<Finding> warnings_for(const Evidence& evidence, const config::Config& running) {
  std::vector<Finding> warnings;
  for (const PageEvidence& page : evidence.pages) {
    if (running.mode == config::Mode::observe || warnings.size() == most_pages_warned_of) break;
    const http::Url& url = page.samples->url;
    const std::string why = why_it_looks_personal(page, evidence, running.routes.find(url));
    if (why.empty() || page.samples->is_of_one_query || verdict_under(running.routes, *page.samples).refusal)
      continue;
    warnings.push_back({Finding::Level::warning, "pages", page.samples->shown_path,
                        concat(http::escape_as_a_browser_would(
                                   concat(url.scheme, "://", url.authority, page.samples->shown_path)),
                               " is shared, and looks personal: ", why, '.'),
                        page.samples->renders.size()});
  }
  return warnings;
}

}  // namespace herdless::advice
