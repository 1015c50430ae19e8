// The advice on cookies, headers and parameters.

#include "advice/attribution.hpp"
#include "advice/draft.hpp"
#include "policy/request/request.hpp"
#include "policy/sharing/header_names.hpp"

namespace herdless::advice {
namespace {

using Kind = Feature::Kind;
using Level = Finding::Level;
using Verdict = FeatureEvidence::Verdict;

// The most findings for each kind of feature. Clients choose the names, and may send any number of them.
constexpr size_t most_findings = 40;
constexpr size_t enough_to_split = 20;

class FeatureAdvisor {
 public:
  explicit FeatureAdvisor(Draft& draft)
      : draft_(draft),
        route_(draft.defaults()),
        features_(evidence_under(draft.config().routes, draft.evidence)) {}

  void advise() {
    std::vector<const std::pair<const Feature, FeatureEvidence>*> features;
    for (const auto& each : features_) features.push_back(&each);
    // Features that change pages come first, so that the limit never leaves them out.
    std::ranges::stable_sort(features, std::greater(), [](const auto* each) {
      return std::pair(each->second.different + each->second.jointly > 0,
                       each->second.seen + each->second.set);
    });
    std::map<Kind, size_t> counts;
    for (const auto* each : features) {
      const auto& [feature, own] = *each;
      if (!http::is_token(feature.name) || feature.name.find_first_of("*$") != std::string::npos ||
          ++counts[feature.kind] > most_findings + own.different + own.jointly)
        continue;
      if (feature.kind == Kind::cookie) advise_on_cookie(feature, own);
      if (feature.kind == Kind::parameter) advise_on_parameter(feature, on_all_pages(feature));
      if (feature.kind == Kind::header) advise_on_header(feature, own);
    }
    advise_on_languages();
    for (auto& [path, findings] : lists_) write(path, std::move(findings));
  }

 private:
  static Finding finding_on(const Feature& feature, Level level, std::string_view what, size_t samples) {
    std::string text = concat(feature.text(), ' ', what);
    text.front() = static_cast<char>(text.front() - 'a' + 'A');
    return {level, std::string(http::before(feature.text(), ' ')), feature.name, text, samples};
  }
  static Finding harmless(const Feature& feature, const FeatureEvidence& own) {
    return finding_on(feature, Level::change,
                      concat("changed nothing in ", counted(own.same, "comparison"), '.'), own.same);
  }
  static Finding changing(const Feature& feature, const FeatureEvidence& own, Level level,
                          std::string_view so) {
    return finding_on(feature, level,
                      concat("changed pages such as ", own.example, " in ", own.different, " of ",
                             counted(own.different + own.same, "comparison"), ". ", so),
                      own.different + own.same);
  }
  static bool is_nearly_always_new(const FeatureEvidence& own) {
    return own.values.size() >= enough_to_split &&
           5 * own.values.size() >= 4 * std::min<size_t>(own.seen, 300);
  }
  // A page that is never cached is no reason to keep requests apart, but it is a reason not to ignore a name.
  const FeatureEvidence& on_all_pages(const Feature& feature) const {
    return draft_.evidence.features.at(feature);
  }
  std::string doubt_about(const Feature& feature) const {
    const FeatureEvidence& own = on_all_pages(feature);
    if (own.different > 0) return concat("It changes ", own.example, '.');
    if (own.pages_untried > 0 && own.unclear == 0)
      return concat("It could not be compared on ", counted(own.pages_untried, "page"), " that had it.");
    return own.unclear > 0
               ? concat("It may change ", own.example, '.')
               : concat("It changed nothing in ", counted(own.same, "comparison"), ", which is no proof.");
  }

  void advise_on_cookie(const Feature& feature, const FeatureEvidence& own) {
    using Role = policy::CookieRole;
    const Role role = policy::role_of_cookie(feature.name, route_);
    const bool is_listed = route_.session_cookies && role == Role::credential;
    if (role == Role::key || policy::matches_any(route_.bypass_cookies, feature.name)) return;
    if (own.verdict == Verdict::changes_pages) {
      if (own.has_few_values() && !is_listed && !policy::is_like_session(feature.name)) {
        return add({"cookies", "key"}, changing(feature, own, Level::change,
                                                concat("It has ", counted(own.values.size(), "value"),
                                                       ", and each gets a copy of its own.")));
      }
      const bool is_unguarded = role != Role::credential || own.changes_public_page;
      const Finding finding = changing(
          feature, own, is_unguarded ? Level::change : Level::note,
          own.changes_public_page ? "The app calls them public all the same, so its requests are passed on."
                                  : "Its requests are passed on.");
      return is_unguarded ? add({"cookies", "bypass"}, finding) : draft_.report(finding);
    }
    if (own.jointly > 0) {
      const std::string what = concat("or something that came with it changed pages such as ", own.example,
                                      ", which would be shared. Its requests are passed on.");
      return add({"cookies", "bypass"}, finding_on(feature, Level::change, what, own.jointly));
    }
    if (is_listed || role == Role::ignored || (role == Role::unlisted && own.set == 0)) return;
    // The app reads a session cookie, whatever the sampled pages show.
    if (policy::is_like_session(feature.name)) return;
    if (own.verdict == Verdict::harmless) return add({"cookies", "ignore_also"}, harmless(feature, own));
    const std::string cost =
        own.seen > own.set
            ? concat("kept ", counted(own.seen, "sampled request"), " from the cache. ")
            : concat("is set by ", counted(own.set, "sampled answer"), ", which are then not shared. ");
    Finding finding = finding_on(feature, Level::unsure, cost + doubt_about(feature), own.seen + own.set);
    finding.risk = "If it is a login, or a form needs it, its owners get a stranger's page.";
    if (draft_.offer(finding)) add({"cookies", "ignore_also"}, finding);
  }

  void advise_on_parameter(const Feature& feature, const FeatureEvidence& own) {
    if (route_.kept_parameters || policy::matches_any(route_.ignored_parameters, feature.name) ||
        policy::matches_any(route_.bypass_parameters, feature.name))
      return;
    if (own.verdict == Verdict::harmless) {
      Finding finding = harmless(feature, own);
      append(finding.text, " It splits the cache, with ", counted(own.values.size(), "value"), " or more.");
      return add({"query", "ignore_also"}, finding);
    }
    if (!is_nearly_always_new(own)) return;
    Finding finding = finding_on(feature, Level::unsure,
                                 concat("splits the cache: nearly all of ", own.seen,
                                        " sampled requests had a value of their own. ", doubt_about(feature)),
                                 own.seen);
    if (own.verdict == Verdict::changes_pages) return finding.level = Level::note, draft_.report(finding);
    finding.risk = "If it selects a page anywhere, visitors get the wrong one.";
    if (draft_.offer(finding)) add({"query", "ignore_also"}, finding);
  }

  // This header has not been seen to change a page, but each of its values gets its own copy of a page that
  // has no cache headers.
  void advise_on_unknown_header(const Feature& feature, const FeatureEvidence& own) {
    const std::string line = policy::line_to_ignore(feature.name);
    if (line.empty() || own.values.size() < enough_to_split || policy::is_harmless_header(feature.name) ||
        policy::lists_header(route_.ignored_headers, feature.name) ||
        policy::lists_header(route_.credential_headers, feature.name))
      return;
    const std::string cost =
        concat("had ", counted(own.values.size(), "value"),
               " or more, and each gets its own copy of a page that has no cache headers. ");
    Finding finding = finding_on(
        feature, Level::unsure,
        concat(cost, doubt_about(feature), " If the app does not read it, add `", line, "` to defaults."),
        own.seen);
    finding.risk = "If it tells people apart on any page, they get each other's.";
    if (draft_.offer(finding)) add({"headers", "ignore"}, finding);
  }

  void advise_on_header(const Feature& feature, const FeatureEvidence& own) {
    if (policy::lists_header(route_.key_headers, feature.name)) return;
    // A header that is new on every request leaves no two renders to learn a page's noise from.
    const bool is_an_id = is_nearly_always_new(own) && !policy::line_to_ignore(feature.name).empty();
    const bool is_in_doubt = own.different + own.jointly == 0;
    if (own.different == 0 && (own.unclear == 0 || is_an_id)) return advise_on_unknown_header(feature, own);
    const bool is_credential = policy::lists_header(route_.credential_headers, feature.name);
    if (is_credential && !own.changes_public_page) return;
    // As part of the key, the header keeps each caller's pages apart, even if the app marks them public.
    Finding finding =
        own.different > 0
            ? changing(feature, own, Level::change, "Each value gets a copy of its own.")
            : finding_on(feature, Level::change,
                         concat("may change ", own.example, ", so each value gets a copy of its own."),
                         own.unclear);
    // While herdless caches, most pages are rendered too seldom to learn their noise, so every header would
    // come into doubt, also those that a trial has cleared.
    if (is_in_doubt && draft_.running.mode != config::Mode::observe) {
      finding =
          finding_on(feature, Level::unsure,
                     concat("may change ", own.example, ". If it does, each value needs a copy of its own."),
                     own.unclear);
      finding.risk = "If it has many values, few of its requests are hits.";
      if (!draft_.offer(finding)) return;
    }
    add({"headers", "key"}, finding);
    if (is_credential || own.has_few_values() || own.different == 0) return;
    add({"headers", "credentials"},
        finding_on(feature, Level::change, "seems to name its sender, so those pages are not stored.",
                   own.different));
  }

  void advise_on_languages() {
    for (const std::string name : {"accept-language", "accept"}) {
      const auto page = std::ranges::find_if(draft_.evidence.pages, [&](const PageEvidence& each) {
        return each.analysis.visitor_features.contains({Kind::visitor, name}) &&
               !always_varies_on(*each.samples, name) &&
               may_be_cached(*each.samples, draft_.config().routes.find(each.samples->url));
      });
      if (page == draft_.evidence.pages.end() || policy::lists_header(route_.key_headers, name)) continue;
      const size_t samples = page->samples->renders.size();
      add({"headers", "key"},
          finding_on({Kind::header, name}, Level::change,
                     concat("changed ", page->samples->shown_path, " in ", counted(samples, "render"),
                            ", and the app does not say so in Vary."),
                     samples));
    }
  }

  void add(const YamlEditor::Path& list, Finding finding) { lists_[list].push_back(std::move(finding)); }

  void write(YamlEditor::Path path, std::vector<Finding> findings) {
    policy::Names names;
    for (const Finding& finding : findings) names.push_back(finding.name);
    path.insert(path.begin(), "defaults");
    draft_.change(std::move(findings), [&](YamlEditor& file, const std::string& comment) {
      file.add_to_list(path, names, comment);
    });
  }

  Draft& draft_;
  const policy::Route route_;
  const EvidenceByFeature features_;  // from the pages that the drafted file may cache
  std::map<YamlEditor::Path, std::vector<Finding>> lists_;
};

}  // namespace

void advise_on_features(Draft& draft) {
  FeatureAdvisor(draft).advise();
}

}  // namespace herdless::advice
