#include "app/yaml_text.hpp"

#include <yaml-cpp/eventhandler.h>

#include <sstream>

#include "app/config.hpp"

namespace herdless::app {
namespace {

std::string_view line_of(std::string_view text, int index) {
  for (; index > 0; --index) http::take_until(text, '\n');
  return http::before(text, '\n');
}

// What yaml-cpp's own message leaves the operator to guess.
std::string_view hint_for(std::string_view line) {
  const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
  if (line.substr(0, line.find_first_not_of(" \t")).find('\t') != std::string_view::npos) {
    return "; this line is indented with a tab, and YAML takes only spaces";
  }
  if (has(": *") || has("[*") || has(", *") || has("- *")) return "; a value that starts with * needs quotes";
  if (has(": [:")) return "; an IPv6 address needs quotes";
  if (has("${")) return "; inside { } or [ ], a value with ${NAME} needs quotes";
  return "";
}

// Finds where a later document has content. YAML::LoadAll would do, but a stray comma makes it loop for ever.
class SecondDocumentFinder final : public YAML::EventHandler {
 public:
  std::optional<int> line_in(const std::string& text) {
    constexpr int max_empty_documents = 10;
    std::istringstream input(text);
    YAML::Parser parser(input);
    while (!line_ && documents_ <= max_empty_documents && parser.HandleNextDocument(*this)) {
    }
    return documents_ > max_empty_documents ? start_line_ : line_;
  }

 private:
  void found(const YAML::Mark& mark) {
    if (documents_ > 1 && !line_) line_ = mark.line + 1;
  }
  void OnDocumentStart(const YAML::Mark& mark) override { ++documents_, start_line_ = mark.line + 1; }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t, const std::string&) override {
    found(mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {
    found(mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {
    found(mark);
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark&, YAML::anchor_t) override {}
  void OnAlias(const YAML::Mark&, YAML::anchor_t) override {}
  void OnSequenceEnd() override {}
  void OnMapEnd() override {}

  int documents_ = 0;
  int start_line_ = 0;
  std::optional<int> line_;
};

// These are text to YAML, so they would turn up later as a puzzling key or value.
void refuse_lookalikes(std::string_view text, const std::string& file) {
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = http::before(http::take_until(text, '\n'), '#');
    const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
    if (const size_t end = line.find('\r'); end != std::string_view::npos && end + 2 < line.size()) {
      throw ConfigError(concat(file, ':', number, ": lines end in CR alone; save the file with LF or CRLF"));
    }
    if (line.starts_with("```"))
      throw ConfigError(concat(file, ':', number, ": a Markdown fence; remove it"));
    if (has("\u00a0"))
      throw ConfigError(concat(file, ':', number, ": a no-break space; replace it with a plain one"));
    if (has("\u201c") || has("\u201d") || has("\u2018") || has("\u2019")) {
      throw ConfigError(concat(file, ':', number, ": curly quotes; replace them with straight ones"));
    }
    const size_t indent = line.find_first_not_of(" \t\r");
    if (indent != std::string_view::npos && line.substr(0, indent).find('\t') != std::string_view::npos) {
      throw ConfigError(concat(file, ':', number, ": not valid YAML", hint_for(line)));
    }
  }
}

}  // namespace

YAML::Node parse_yaml(const std::string& text, const std::string& file) {
  refuse_lookalikes(text, file);
  try {
    if (const auto line = SecondDocumentFinder().line_in(text)) {
      throw ConfigError(concat(file, ':', *line, ": a second YAML document, or stray text after the first"));
    }
    return YAML::Load(text);
  } catch (const YAML::Exception& error) {
    throw ConfigError(concat(file, ':', error.mark.line + 1, ": not valid YAML: ", error.msg,
                             hint_for(line_of(text, error.mark.line))));
  }
}

}  // namespace herdless::app
