#include "advice/evidence.hpp"

#include "advice/attribution.hpp"
#include "config/config.hpp"
#include "http/message/cookies.hpp"
#include "policy/sharing/header_names.hpp"

namespace herdless::advice {
namespace {

using Kind = Feature::Kind;
using Result = Comparison::Result;
using Verdict = FeatureEvidence::Verdict;

constexpr size_t most_values = 300;
constexpr size_t enough_comparisons = 5;
// A parameter needs this many values and pages, since ignoring one by mistake serves the wrong page.
constexpr size_t enough_for_a_parameter = 10;
// Each round ignores the features that the last one found harmless, which makes more requests comparable.
constexpr int rounds = 3;

void count_features(const PageSamples& page, Evidence& evidence) {
  for (const Traits& traits : page.some_requests) {
    for (const Trait& trait : traits) {
      FeatureEvidence& own = evidence.features[trait.feature];
      ++own.seen;
      own.has_long_values |= !trait.is_short;
      if (own.values.size() < most_values) own.values.insert(trait.value);
    }
  }
  evidence.renders += page.renders.size();
  for (const Render& render : page.renders) {
    for (const http::Field field : render.answer.fields) {
      if (http::is_set_cookie(field))
        ++evidence.features[{Kind::cookie, std::string(http::set_cookie_name(field))}].set;
    }
  }
}

Nonces nonces_in(const Survey& survey) {
  constexpr size_t most_nonces = 256;
  Nonces nonces;
  for (const auto& [name, page] : survey.pages()) {
    if (page.renders.size() < 4 || nonces.size() > most_nonces) continue;
    const PageAnalysis own = analyse(page, [](const Feature&) { return false; }, {});
    if (!own.is_unstable && !own.may_contain_secrets) nonces.insert(own.nonces.begin(), own.nonces.end());
  }
  return nonces;
}

void count_trials(const PageEvidence& page, Evidence& evidence) {
  std::set<Feature> parameters;
  for (const Render& render : page.samples->renders) {
    for (const Trait& trait : render.traits) {
      if (trait.feature.kind == Kind::parameter) parameters.insert(trait.feature);
    }
  }
  for (const Feature& parameter : parameters) {
    const bool is_tried = std::ranges::any_of(page.analysis.comparisons, [&](const Comparison& each) {
      return std::ranges::count(each.features, parameter) > 0;
    });
    FeatureEvidence& own = evidence.features[parameter];
    ++(is_tried ? own.pages_tried : own.pages_untried);
  }
}

// Whether the app's own cookies and a password played no part in the comparison.
bool is_among_strangers(const Comparison& comparison) {
  return std::ranges::none_of(comparison.common, [](const Feature& each) {
    return each.kind == Kind::cookie ? !policy::is_third_party_cookie(each.name)
                                     : each.kind == Kind::header && policy::is_like_secret(each.name);
  });
}

// Counts what the comparisons show before any feature is blamed.
void count_comparisons(const PageEvidence& page, Evidence& evidence) {
  const PageAnalysis& analysis = page.analysis;
  const auto is_same = [](const Comparison& each) { return each.result == Result::same; };
  const bool varies = !analysis.echoes.empty() || !std::ranges::all_of(analysis.comparisons, is_same);
  const bool is_a_file = is_file(*page.samples);
  for (const std::vector<Comparison>* list : {&analysis.comparisons, &analysis.echoes}) {
    for (const Comparison& each : *list) {
      for (const Feature& feature : each.features) {
        FeatureEvidence& own = evidence.features[feature];
        if (varies) ++(is_same(each) ? own.same_where_pages_vary : own.other_where_pages_vary);
        if (is_same(each)) ++own.same;
        own.changes_pages_alone |= each.result == Result::different && each.features.size() == 1 &&
                                   !each.may_be_an_edit && is_among_strangers(each);
      }
      for (const Feature& feature : each.lacked) {
        if (is_same(each) && !(is_a_file && feature.kind == Kind::cookie))
          ++evidence.features[feature].same_without;
      }
    }
  }
}

// If a page says that it is private and was only ever requested with cookies, one of them may be a login.
void suspect_private_page(const PageEvidence& page, const policy::Route& route, Evidence& evidence) {
  const std::deque<Render>& renders = page.samples->renders;
  if (std::ranges::any_of(renders, [](const Render& each) { return is_bare(each.traits); })) return;
  for (const Render& render : renders) {
    if (!render.control().is_private && !render.control().no_store) continue;
    Comparison suspicion{page.samples, {}, {}, Result::unclear, false, &render};
    for (const Trait& trait : render.traits) {
      if (trait.feature.kind == Kind::cookie && evidence.features[trait.feature].verdict != Verdict::harmless)
        suspicion.features.push_back(trait.feature);
    }
    for (const Feature& feature : blame_for(suspicion, page, evidence, route).suspects) {
      FeatureEvidence& own = evidence.features[feature];
      ++own.unclear;
      if (own.example.empty()) own.example = page.samples->shown_path;
    }
  }
}

Verdict verdict_on(const Feature& feature, const FeatureEvidence& own, const Survey& survey) {
  if (own.different > 0) return Verdict::changes_pages;
  const bool is_enough = feature.kind == Kind::parameter
                             ? own.same >= enough_comparisons &&
                                   own.values.size() >= enough_for_a_parameter &&
                                   (own.pages_untried == 0 || own.pages_tried >= enough_for_a_parameter)
                             : own.same >= enough_comparisons && own.same_without > 0;
  const bool may_be_a_login = feature.kind == Kind::cookie && survey.may_be_a_login(feature.name);
  return is_enough && own.unclear == 0 && !may_be_a_login && feature.name != "*" ? Verdict::harmless
                                                                                 : Verdict::unsure;
}

PageEvidence::Verdict verdict_on(const PageEvidence& page) {
  const PageAnalysis& analysis = page.analysis;
  for (const Feature& feature : analysis.visitor_features) {
    if (feature.name == Feature::address || feature.name == "user-agent")
      return PageEvidence::Verdict::personal;
  }

  const bool may_depend_on_a_header = std::ranges::any_of(analysis.comparisons, [&](const Comparison& each) {
    return each.result == Result::unclear &&
           std::ranges::count(each.features, Kind::header, &Feature::kind) > 0;
  });
  const bool was_seen_alike = analysis.similar_pairs > 0 ||
                              std::ranges::count(analysis.comparisons, Result::same, &Comparison::result) > 0;
  const bool had_anonymous_renders = std::ranges::any_of(
      page.samples->renders, [](const Render& render) { return !has_kind(render.traits, Kind::header); });
  return was_seen_alike && had_anonymous_renders && !analysis.is_unstable && !analysis.may_contain_secrets &&
                 !may_depend_on_a_header
             ? PageEvidence::Verdict::shareable
             : PageEvidence::Verdict::unsure;
}

}  // namespace

bool is_file(const PageSamples& page) {
  const std::string type =
      page.renders.empty() ? "" : http::lowercase(http::media_type(page.last_answer().fields));
  return type == "text/css" || type.ends_with("javascript") || type.starts_with("font/") ||
         type.starts_with("image/");
}

Evidence gather_evidence(const Survey& survey) {
  Evidence evidence;
  std::set<Feature> harmless;
  const auto is_harmless = [&](const Feature& feature) { return harmless.contains(feature); };
  for (const auto& [name, page] : survey.pages()) count_features(page, evidence);
  const Nonces nonces = nonces_in(survey);

  for (int round = 0; round < rounds; ++round) {
    for (auto& [feature, own] : evidence.features) {
      if (is_harmless(feature)) continue;
      own.same = own.same_without = own.same_where_pages_vary = own.other_where_pages_vary = 0;
      own.changes_pages_alone = false;
      own.clear_blame();
    }
    evidence.pages.clear();
    for (const auto& [name, page] : survey.pages()) {
      if (page.renders.empty()) continue;
      PageEvidence& own =
          evidence.pages.emplace_back(PageEvidence{&page, analyse(page, is_harmless, nonces)});
      own.verdict = verdict_on(own);
      if (round == 0 && !page.is_of_one_query) count_trials(own, evidence);
      count_comparisons(own, evidence);
    }
    const policy::Route& built_in = config::defaults().routes.back();
    for (const PageEvidence& page : evidence.pages) {
      count_blame(page, evidence, built_in, evidence.features);
      suspect_private_page(page, built_in, evidence);
    }
    const size_t known = harmless.size();
    for (auto& [feature, own] : evidence.features) {
      if (feature.kind == Kind::visitor || is_harmless(feature)) continue;
      own.verdict = verdict_on(feature, own, survey);
      if (own.verdict == Verdict::harmless) harmless.insert(feature);
    }
    if (harmless.size() == known) break;
  }
  return evidence;
}

}  // namespace herdless::advice
