#include "advice/advice.hpp"

#include <cmath>

#include "advice/draft.hpp"
#include "config/settings/units.hpp"

namespace herdless::advice {
namespace {

using Level = Finding::Level;

constexpr size_t enough_signs = 3;
constexpr double least_useful_hit_ratio = 0.005;  // a lower one is shown as 0%

void advise_on_app(Draft& draft) {
  const auto& signs = draft.survey.signs();
  const auto most = std::ranges::max_element(signs, {}, [](const auto& each) { return each.second; });
  if (most == signs.end() || most->second < enough_signs || !draft.config().preset.empty()) return;
  const auto& [app, count] = *most;
  Finding finding{Level::change, "app", app,
                  concat(counted(count, "answer"), " had the marks of ", app, ", which has a preset."),
                  count};
  if (!draft.options.may_use_preset) return finding.level = Level::note, draft.report(finding);
  draft.set(finding, {"preset"}, app);
}

void advise_on_origin(Draft& draft) {
  const Capacity capacity = capacity_in(draft.survey);
  if (capacity.carried == 0 ||
      draft.config().origins.front().replicas != draft.config().origins.back().replicas)
    return;
  Finding finding{
      Level::note, "origin", "capacity",
      concat("The origin carried ", counted(capacity.carried, "request"), " at once without slowing. "),
      draft.evidence.renders};
  if (capacity.slowing_past_it == 0)
    return append(finding.text, "The most that were seen is ", capacity.most_seen, '.'),
           draft.report(finding);
  append(finding.text, "With more, renders took ",
         config::format_number(std::round(capacity.slowing_past_it * 10) / 10), " times as long.");
  if (draft.editor().at({"origin", "max_concurrency"}).IsDefined()) return draft.report(finding);
  finding.level = Level::change;
  // The capacity is known only to a power of two, and a few extra requests keep the origin busy.
  const size_t limit =
      std::max<size_t>(2 * capacity.carried, 4) * draft.config().origins.back().replicas.size();
  draft.set(finding, {"origin", "max_concurrency"}, concat(limit));
}

void advise_on_beta(Draft& draft) {
  if (draft.defaults().beta == policy::Route::auto_beta ||
      draft.editor().at({"defaults", "beta"}).IsDefined())
    return;
  const char* const why = "Each page is refreshed just early enough for its own traffic and render time.";
  draft.set({Level::change, "setting", "beta", why}, {"defaults", "beta"}, "auto");
}

}  // namespace

void Draft::change(std::vector<Finding> findings,
                   const std::function<void(YamlEditor&, const std::string&)>& edit) {
  if (findings.empty()) return;
  std::string comment;
  for (const Finding& finding : findings)
    append(comment, finding.text, finding.is_accepted ? " Accepted all the same.\n" : "\n");
  try {
    YamlEditor edited = editor_;
    edit(edited, comment);
    config_ = config::parse_config(edited.text(), config_.file);
    editor_ = std::move(edited);
  } catch (const std::exception& error) {
    for (Finding& finding : findings) {
      finding.level = Level::note;
      append(finding.text, " That could not be written into the file: ", http::before(error.what(), '\n'));
    }
  }
  std::ranges::move(findings, std::back_inserter(findings_));
}

bool Draft::offer(Finding& finding) {
  finding.is_accepted = options.accepted.contains(finding.id());
  if (!finding.is_accepted) report(finding);
  return finding.is_accepted;
}

Advice advise(const Survey& survey, const config::Config& running, const Options& options) {
  Draft draft(survey, running, options);
  if (running.mode == config::Mode::observe) {
    const char* const why =
        "Caching is on. Equal samples are no proof, so each change says how many were seen.";
    draft.set({Level::change, "setting", "mode", why}, {"mode"}, "cache");
  }
  advise_on_app(draft);
  advise_on_origin(draft);
  advise_on_beta(draft);
  advise_on_purges(draft);
  advise_on_features(draft);
  advise_on_pages(draft);
  for (Finding& warning : warnings_for(draft.evidence, running)) draft.report(std::move(warning));

  Advice advice{draft.editor().text(), predict(survey, draft.config().routes),
                survey.requests(),     draft.evidence.renders,
                survey.period(),       draft.take_findings()};
  if (advice.requests > 0 && advice.prediction.hit_ratio < least_useful_hit_ratio) {
    advice.findings.push_back({Level::note, "app", "no-hits",
                               "This file would give no hits yet. Make one of the changes that the other "
                               "findings name, or let herdless see more traffic.",
                               advice.renders});
  }
  std::ranges::stable_sort(advice.findings, {}, &Finding::level);
  return advice;
}

}  // namespace herdless::advice
