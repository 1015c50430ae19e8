#pragma once

#include "advice/advice.hpp"
#include "advice/yaml_editor.hpp"

namespace herdless::advice {

// The advice while it is being built. Its configuration is valid after every change.
class Draft {
 public:
  Draft(const Survey& its_survey, const config::Config& its_running, const Options& its_options)
      : survey(its_survey),
        running(its_running),
        options(its_options),
        editor_(running.text),
        config_(running) {}

  const config::Config& config() const { return config_; }
  const policy::Route& defaults() const { return config_.routes.back(); }
  const YamlEditor& editor() const { return editor_; }

  // Makes the edit, with the findings' texts as its comment, and reports the findings. If the loader refuses
  // the result, the edit is left out.
  void change(std::vector<Finding> findings,
              const std::function<void(YamlEditor&, const std::string& comment)>& edit);
  // The same, for an edit that sets one key.
  void set(Finding finding, const YamlEditor::Path& path, const std::string& yaml) {
    change({std::move(finding)},
           [&](YamlEditor& file, const std::string& comment) { file.set(path, yaml, comment); });
  }
  // Returns true if the operator has accepted this uncertain finding, and otherwise reports it.
  bool offer(Finding& finding);
  void report(Finding finding) { findings_.push_back(std::move(finding)); }
  std::vector<Finding> take_findings() { return std::move(findings_); }

  const Survey& survey;
  const config::Config& running;
  const Options& options;
  const Evidence evidence = gather_evidence(survey);

 private:
  YamlEditor editor_;
  config::Config config_;
  std::vector<Finding> findings_;
};

// The parts of an advice, in the order in which they are drafted.
void advise_on_purges(Draft& draft);
void advise_on_features(Draft& draft);
void advise_on_pages(Draft& draft);

// Returns the count and the noun, in the plural if needed.
inline std::string counted(size_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

}  // namespace herdless::advice
