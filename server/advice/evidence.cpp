#include "advice/evidence.hpp"

#include "http/message/cookies.hpp"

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

// If a page says that it is private and was only ever requested with cookies, we suspect those cookies.
void suspect_private_page(const PageSamples& page, const std::function<bool(const Feature&)>& is_harmless,
                          std::vector<Comparison>& comparisons) {
  if (std::ranges::any_of(page.renders, [](const Render& each) { return is_bare(each.traits); })) return;
  for (const Render& render : page.renders) {
    Comparison suspicion{&page, {}, {}, Result::unclear};
    for (const Trait& trait : render.traits) {
      if (trait.feature.kind == Kind::cookie && !is_harmless(trait.feature))
        suspicion.features.push_back(trait.feature);
    }
    if ((render.control().is_private || render.control().no_store) && !suspicion.features.empty())
      comparisons.push_back(std::move(suspicion));
  }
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

// Several features differ in most comparisons. This class blames those that rarely differed when the page
// stayed the same.
class Attribution {
 public:
  Attribution(Evidence& evidence, std::vector<Comparison> comparisons)
      : evidence_(evidence), comparisons_(std::move(comparisons)) {
    std::set<const PageSamples*> sensitive;
    for (const Comparison& each : comparisons_) {
      if (each.result != Result::same) sensitive.insert(each.page);
    }
    for (const Comparison& each : comparisons_) {
      for (const Feature& feature : each.features) {
        if (sensitive.contains(each.page))
          ++(each.result == Result::same ? tallies_[feature].same : tallies_[feature].other);
      }
    }
    std::ranges::stable_sort(comparisons_, {}, [](const Comparison& each) {
      return std::pair(each.result, each.features.size());
    });
  }

  void decide() {
    for (const Comparison& each : comparisons_) {
      if (each.result == Result::same) {
        for (const Feature& feature : each.features) ++evidence_.features[feature].same;
        for (const Feature& feature : each.lacked)
          evidence_.features[feature].same_without +=
              is_file(*each.page) && feature.kind == Kind::cookie ? 0 : 1;
        continue;
      }
      // The other query may explain the difference, but it was never seen without that header, so the header
      // stays suspect.
      const bool has_parameter = std::ranges::count(each.features, Kind::parameter, &Feature::kind) > 0;
      const std::vector<Feature> blamed = blamed_for(each);
      for (const Feature& feature : each.lacked) {
        if (!has_parameter || feature.kind != Kind::header) continue;
        FeatureEvidence& own = evidence_.features[feature];
        if (own.unclear++ == 0 && own.example.empty()) own.example = each.page->shown_path;
      }
      for (const Feature& feature : blamed) {
        FeatureEvidence& own = evidence_.features[feature];
        ++(each.result == Result::different ? own.different : own.unclear);
        if (own.example.empty() || (each.was_public && !own.changes_public_page))
          own.example = each.page->shown_path;
        own.changes_public_page |= each.was_public;
      }
    }
  }

 private:
  struct Tally {
    double same = 0;
    double other = 0;
  };

  std::vector<Feature> blamed_for(const Comparison& comparison) {
    const auto rate = [&](const Feature& feature) {
      return tallies_[feature].other / (tallies_[feature].other + tallies_[feature].same);
    };
    std::vector<Feature> blamed = comparison.features;
    const auto is_known = [&](const Feature& feature) {
      return evidence_.features[feature].different + evidence_.features[feature].unclear > 0;
    };
    // If a known culprit explains the difference, the other features are not blamed. A header is the
    // exception until it has been seen to change nothing, since a header that is not blamed is not added to
    // the key.
    const auto is_bystander = [&](const Feature& feature) {
      return !is_known(feature) && (feature.kind != Kind::header || tallies_[feature].same > 0);
    };
    if (std::ranges::any_of(blamed, is_known)) return std::erase_if(blamed, is_bystander), blamed;
    const double highest = rate(*std::ranges::max_element(blamed, {}, rate));
    std::erase_if(
        blamed, [&](const Feature& feature) { return rate(feature) < (highest >= 0.9 ? 0.9 : highest / 2); });
    return blamed;
  }

  Evidence& evidence_;
  std::vector<Comparison> comparisons_;
  std::map<Feature, Tally> tallies_;
};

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
      if (!is_harmless(feature))
        own.same = own.same_without = own.different = own.unclear = 0, own.changes_public_page = false,
        own.example.clear();
    }
    evidence.pages.clear();
    std::vector<Comparison> comparisons;
    for (const auto& [name, page] : survey.pages()) {
      if (page.renders.empty()) continue;
      PageEvidence& own =
          evidence.pages.emplace_back(PageEvidence{&page, analyse(page, is_harmless, nonces)});
      own.verdict = verdict_on(own);
      if (round == 0 && !page.is_of_one_query) count_trials(own, evidence);
      comparisons.insert(comparisons.end(), own.analysis.comparisons.begin(), own.analysis.comparisons.end());
      suspect_private_page(page, is_harmless, comparisons);
      for (const Render& render : page.renders) {
        for (const Trait& trait : render.traits) {
          if (trait.is_echoed && trait.feature.kind != Kind::visitor)
            comparisons.push_back(
                {&page, {trait.feature}, {}, Result::different, render.control().is_public});
        }
      }
    }
    Attribution(evidence, std::move(comparisons)).decide();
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
