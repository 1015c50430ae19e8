#pragma once

#include "advice/advice.hpp"
#include "advice/evidence.hpp"
#include "advice/yaml_editor.hpp"

namespace herdless::advice {

// An advice in the making. Its configuration always loads.
class Draft {
 public:
  Draft(const Survey& its_survey, const config::Config& running, const Wishes& its_wishes)
      : survey(its_survey), wishes(its_wishes), editor_(running.text), config_(running) {}

  const config::Config& config() const { return config_; }
  const policy::Route& defaults() const { return config_.routes.back(); }
  const YamlEditor& editor() const { return editor_; }

  // Makes the edit and reports the findings, whose texts are its comment. It is left out if the loader
  // refuses it.
  void change(std::vector<Finding> findings,
              const std::function<void(YamlEditor&, const std::string& comment)>& edit);
  // For what is in doubt. Gives true if the operator has accepted it, and otherwise reports it.
  bool offer(Finding& finding);
  void report(Finding finding) { findings_.push_back(std::move(finding)); }
  std::vector<Finding> take_findings() { return std::move(findings_); }

  const Survey& survey;
  const Wishes& wishes;
  const Evidence evidence = weigh(survey);

 private:
  YamlEditor editor_;
  config::Config config_;
  std::vector<Finding> findings_;
};

// The parts of an advice, in the order in which they are drafted.
void advise_on_features(Draft& draft);
void advise_on_pages(Draft& draft);

// With its plural.
inline std::string counted(size_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

}  // namespace herdless::advice
