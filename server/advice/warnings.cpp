#include "advice/advice.hpp"
#include "policy/request/request.hpp"

namespace herdless::advice {
namespace {

constexpr size_t most_pages_warned_of = 10;

bool changes(const Trait& trait, const PageEvidence& page, const Evidence& evidence) {
  const auto found = evidence.features.find(trait.feature);
  if (found == evidence.features.end() || found->second.different == 0) return false;
  return trait.is_echoed || std::ranges::any_of(page.analysis.comparisons, [&](const Comparison& each) {
           return each.result == Comparison::Result::different &&
                  std::ranges::count(each.features, trait.feature) > 0;
         });
}

// Whether a page that was rendered with this feature would go to requests that lack it.
bool is_ignored_by_route(const Feature& feature, const Render& render, const policy::Route& route) {
  const bool is_cookie = feature.kind == Feature::Kind::cookie;
  if (!is_cookie && feature.kind != Feature::Kind::header) return false;
  const std::string name = is_cookie ? "Cookie" : feature.name;
  const bool is_kept_apart = render.answer.fields.has_token("Vary", name) ||
                             policy::lists_header(route.key_headers, name) ||
                             (is_cookie && (policy::matches_any(route.key_cookies, feature.name) ||
                                            policy::matches_any(route.bypass_cookies, feature.name)));

  const bool is_credential =
      is_cookie ? policy::role_of_cookie(feature.name, route) == policy::CookieRole::credential
                : policy::lists_header(route.credential_headers, name);
  return !is_kept_apart && !render.control().is_private && (!is_credential || render.is_public());
}

}  // namespace

std::string why_it_looks_personal(const PageEvidence& page, const Evidence& evidence,
                                  const policy::Route& route) {
  const Feature address{Feature::Kind::visitor, std::string(Feature::address)};
  if (page.analysis.visitor_features.contains(address)) return "it goes by the visitor's address";
  if (page.verdict == PageEvidence::Verdict::personal) return "it goes by the browser";
  for (const Render& render : page.samples->renders) {
    if (route.ttl_mode == policy::TtlMode::force && render.control().is_private)
      return "the app calls it private";
    for (const Trait& trait : render.traits) {
      if (changes(trait, page, evidence) && is_ignored_by_route(trait.feature, render, route))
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
