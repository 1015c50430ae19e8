#include "advice/attribution.hpp"

#include "http/message/cookies.hpp"
#include "policy/request/request.hpp"

namespace herdless::advice {
namespace {

// A feature that has changed nothing in this many comparisons is not blamed for what may be an edit.
constexpr size_t enough_to_suspect_an_edit = 5;
// A feature is a bystander if pages differed in less than this share of its comparisons.
constexpr double least_rate_of_a_cause = 0.9;

// How likely a feature is to explain a difference, the least likely first.
enum class Suspicion {
  ignored,         // the route ignores it
  bystander,       // it has often changed nothing, or it is a CSRF token
  guests_session,  // a session that strangers have too, since it has left this page unchanged
  unknown,
  preference,  // it is known to select one of a few versions, as a language does
  credential,
  query,  // another query is usually another page
};

bool is_like_csrf_token(std::string_view name) {
  return http::contains_any(http::lowercase(name), {"csrf", "xsrf", "forgery", "nonce"});
}

// Judges the features of one page's comparisons.
class Suspects {
 public:
  Suspects(const PageEvidence& page, const Evidence& evidence, const policy::Route& route)
      : page_(page), evidence_(evidence), route_(route) {}

  Blame blame(const Comparison& comparison) const {
    if (comparison.result == Comparison::Result::same || comparison.features.empty()) return {};
    Blame blame{likeliest_of(comparison.features), comparison.result == Comparison::Result::different};
    const Suspicion level = suspicion_of(blame.suspects.front());
    const auto is_at_least = [&](Suspicion least) {
      return [this, least](const Feature& each) {
        return each.kind != Feature::Kind::parameter && suspicion_of(each) >= least;
      };
    };
    if (level == Suspicion::query &&
        std::ranges::any_of(comparison.features, is_at_least(Suspicion::unknown)))
      blame.is_sure = false;

    // A member's page changes for reasons of its own. Shared fetches drop ignored cookies, so while herdless
    // caches, those are seen only on such pages.
    if (level < Suspicion::credential &&
        std::ranges::any_of(comparison.common, is_at_least(Suspicion::credential))) {
      if (level < Suspicion::unknown) return {};
      blame.is_sure = false;
    }
    const auto may_be_a_login = [&](const Feature& each) {
      return each.kind == Feature::Kind::cookie && suspicion_of(each) == Suspicion::unknown;
    };
    if (level == Suspicion::ignored && std::ranges::any_of(comparison.common, may_be_a_login)) return {};

    if (!comparison.may_be_an_edit || level == Suspicion::query) return blame;
    const auto has_left_it_alone = [&](const Feature& each) { return is_unchanged_by(each); };
    if (level == Suspicion::ignored || std::ranges::all_of(blame.suspects, has_left_it_alone)) return {};
    const auto is_often_harmless = [&](const Feature& each) {
      return evidence_of(each).same >= enough_to_suspect_an_edit;
    };
    if (level < Suspicion::preference && std::ranges::all_of(blame.suspects, is_often_harmless))
      blame.is_sure = false;
    return blame;
  }

  Suspicion suspicion_of(const Feature& feature) const {
    const FeatureEvidence& own = evidence_of(feature);
    const bool is_bystander = own.same_where_pages_vary > 0 && rate_of(feature) < least_rate_of_a_cause;
    const std::string& name = feature.name;
    if (feature.kind == Feature::Kind::parameter) {
      if (own.changes_pages_alone) return Suspicion::query;
      if (policy::matches_any(route_.ignored_parameters, name)) return Suspicion::ignored;
      return is_bystander && is_unchanged_by(feature) ? Suspicion::bystander : Suspicion::query;
    }
    const bool is_cookie = feature.kind == Feature::Kind::cookie;
    const policy::CookieRole role =
        is_cookie ? policy::role_of_cookie(name, route_) : policy::CookieRole::unlisted;
    if (is_cookie ? policy::matches_any(route_.bypass_cookies, name)
                  : policy::lists_header(route_.credential_headers, name))
      return Suspicion::credential;
    if (role == policy::CookieRole::key) return Suspicion::preference;
    const bool is_session = is_cookie && role != policy::CookieRole::ignored &&
                            ((route_.session_cookies && role == policy::CookieRole::credential) ||
                             (policy::is_like_session(name) && !is_like_csrf_token(name)));
    if (is_session)
      return is_unchanged_by(feature) && !own.changes_pages_alone ? Suspicion::guests_session
                                                                  : Suspicion::credential;
    if (is_like_csrf_token(name)) return Suspicion::bystander;
    const bool is_ignored =
        is_cookie ? role == policy::CookieRole::ignored : policy::lists_header(route_.ignored_headers, name);
    // An ignored cookie stays below a login even if it changes pages, so that it never hides one.
    if (own.changes_pages_alone)
      return is_ignored             ? Suspicion::unknown
             : own.has_few_values() ? Suspicion::preference
                                    : Suspicion::credential;
    if (is_ignored) return Suspicion::ignored;
    return is_bystander || own.verdict == FeatureEvidence::Verdict::harmless ? Suspicion::bystander
                                                                             : Suspicion::unknown;
  }

 private:
  const FeatureEvidence& evidence_of(const Feature& feature) const {
    static const FeatureEvidence none;
    const auto found = evidence_.features.find(feature);
    return found != evidence_.features.end() ? found->second : none;
  }

  bool is_unchanged_by(const Feature& feature) const { return page_.analysis.unchanged_by.contains(feature); }

  double rate_of(const Feature& feature) const {
    const FeatureEvidence& own = evidence_of(feature);
    const size_t all = own.same_where_pages_vary + own.other_where_pages_vary;
    return all == 0 ? 1 : static_cast<double>(own.other_where_pages_vary) / static_cast<double>(all);
  }

  std::vector<Feature> likeliest_of(std::vector<Feature> features) const {
    // Among equals, a feature that has never left this page unchanged is the likelier.
    const auto rank_of = [&](const Feature& each) {
      const bool is_proved_query =
          each.kind == Feature::Kind::parameter && evidence_of(each).changes_pages_alone;
      return std::tuple(suspicion_of(each), is_proved_query, !is_unchanged_by(each));
    };
    const auto highest = rank_of(*std::ranges::max_element(features, {}, rank_of));
    std::erase_if(features, [&](const Feature& each) { return rank_of(each) < highest; });
    if (std::get<Suspicion>(highest) != Suspicion::bystander) return features;
    double highest_rate = 0;
    for (const Feature& each : features) highest_rate = std::max(highest_rate, rate_of(each));
    std::erase_if(features, [&](const Feature& each) { return rate_of(each) < highest_rate / 2; });
    return features;
  }

  const PageEvidence& page_;
  const Evidence& evidence_;
  const policy::Route& route_;
};

bool overlooks(const policy::Route& route, const Feature& feature, const Render& render) {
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

// Whether the route passes this render's request on because of its query.
bool has_bypass_parameter(const Render& render, const policy::Route& route) {
  return std::ranges::any_of(render.traits, [&](const Trait& each) {
    return each.feature.kind == Feature::Kind::parameter &&
           policy::matches_any(route.bypass_parameters, each.feature.name);
  });
}

void count_comparison(const Comparison& comparison, const Suspects& suspects, const policy::Route& route,
                      EvidenceByFeature& counts) {
  const PageSamples& page = *comparison.page;
  const Blame blame = suspects.blame(comparison);
  const bool is_proof = blame.is_sure && blame.suspects.size() == 1;
  const bool would_be_shared = overlooks_all(route, blame.suspects, *comparison.render);
  for (const Feature& feature : blame.suspects) {
    FeatureEvidence& own = counts[feature];
    const bool is_public = comparison.was_public && would_be_shared;
    const bool is_first_proof = is_proof && own.different == 0;
    if (own.example.empty() || is_first_proof || (is_public && !own.changes_public_page))
      own.example = page.shown_path;
    ++(is_proof ? own.different : own.unclear);
    if (blame.is_sure && !is_proof && would_be_shared) ++own.jointly;
    own.changes_public_page |= is_public;
  }
  // The other query may explain the difference, but it was never seen without that header, so the header
  // stays suspect.
  if (blame.suspects.empty() || blame.suspects.front().kind != Feature::Kind::parameter) return;
  for (const Feature& feature : comparison.lacked) {
    if (feature.kind != Feature::Kind::header || suspects.suspicion_of(feature) == Suspicion::ignored)
      continue;
    FeatureEvidence& own = counts[feature];
    ++own.unclear;
    if (own.example.empty()) own.example = page.shown_path;
  }
}

}  // namespace

Blame blame_for(const Comparison& comparison, const PageEvidence& page, const Evidence& evidence,
                const policy::Route& route) {
  return Suspects(page, evidence, route).blame(comparison);
}

void count_blame(const PageEvidence& page, const Evidence& evidence, const policy::Route& route,
                 EvidenceByFeature& counts) {
  const Suspects suspects(page, evidence, route);
  for (const std::vector<Comparison>* list : {&page.analysis.comparisons, &page.analysis.echoes}) {
    for (const Comparison& each : *list) {
      if (each.result != Comparison::Result::same && !has_bypass_parameter(*each.render, route))
        count_comparison(each, suspects, route, counts);
    }
  }
}

EvidenceByFeature evidence_under(const policy::Routes& routes, const Evidence& evidence) {
  EvidenceByFeature all = evidence.features;
  for (auto& [feature, own] : all) own.clear_blame();
  for (const PageEvidence& page : evidence.pages) {
    const policy::Route& route = routes.find(page.samples->url);
    if (!may_be_cached(*page.samples, route)) continue;
    EvidenceByFeature of_page;
    count_blame(page, evidence, route, of_page);
    for (const auto& [feature, found] : of_page) {
      const auto sum = all.find(feature);
      const bool is_kept_apart =
          feature.kind == Feature::Kind::header && (always_varies_on(*page.samples, feature.name) ||
                                                    policy::lists_header(route.key_headers, feature.name));
      if (sum == all.end() || is_kept_apart) continue;
      FeatureEvidence& own = sum->second;
      const auto weight_of = [](const FeatureEvidence& each) {
        return std::tuple(each.different > 0, each.jointly > 0, each.changes_public_page, each.unclear > 0);
      };
      if (weight_of(found) > weight_of(own)) own.example = found.example;
      own.different += found.different;
      own.unclear += found.unclear;
      own.jointly += found.jointly;
      own.changes_public_page |= found.changes_public_page;
    }
  }
  using Verdict = FeatureEvidence::Verdict;
  for (auto& [feature, own] : all) {
    if (own.verdict == Verdict::changes_pages) own.verdict = Verdict::unsure;
    if (own.different > 0) own.verdict = Verdict::changes_pages;
  }
  return all;
}

bool may_be_cached(const PageSamples& page, const policy::Route& route) {
  if (!route.cache || route.long_poll) return false;
  if (route.ttl_mode == policy::TtlMode::force) return true;
  return std::ranges::any_of(page.renders, [](const Render& render) {
    if (render.control().is_private || render.control().no_store) return false;
    // No advice ignores a session cookie, so an answer that sets one stays unshared.
    for (const http::Field field : render.answer.fields) {
      const std::string_view name = http::is_set_cookie(field) ? http::set_cookie_name(field) : "";
      if (policy::is_like_session(name) && !policy::is_third_party_cookie(name)) return render.is_public();
    }
    return true;
  });
}

bool overlooks_all(const policy::Route& route, const std::vector<Feature>& features, const Render& render) {
  return std::ranges::all_of(features, [&](const Feature& each) { return overlooks(route, each, render); });
}

bool always_varies_on(const PageSamples& page, std::string_view header) {
  return std::ranges::all_of(
      page.renders, [&](const Render& each) { return each.answer.fields.has_token("Vary", header); });
}

}  // namespace herdless::advice
