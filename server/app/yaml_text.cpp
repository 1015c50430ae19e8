#include "app/yaml_text.hpp"

#include <yaml-cpp/eventhandler.h>

#include <nlohmann/json.hpp>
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
  if (has("-\t")) return "; a tab follows the dash, and YAML takes only spaces";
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

bool is_utf8(std::string_view text) {
  try {
    return !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

std::string_view without_comment(std::string_view line) {
  return line.substr(0, line.starts_with('#') ? 0 : std::min(line.find(" #"), line.find("\t#")));
}

// Inside a word it is an apostrophe.
bool opens_with_curly_quote(std::string_view line) {
  for (const std::string_view quote : {"\u201c", "\u201d", "\u201e", "\u2018", "\u2019"}) {
    const size_t at = line.find(quote);
    if (at == 0 || (at != std::string_view::npos &&
                    std::string_view(" \t[{,:").find(line[at - 1]) != std::string_view::npos))
      return true;
  }
  return false;
}

// These are text to YAML, so they would turn up later as a puzzling key or value.
void refuse_lookalikes(std::string_view text, const std::string& file) {
  const bool is_wide = text.find('\0') != std::string_view::npos;  // UTF-16 or 32, which yaml-cpp reads
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view with_comment = http::take_until(text, '\n');
    const std::string_view line = http::before(with_comment, '#');
    const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
    if (const size_t end = with_comment.find('\r');
        end != std::string_view::npos && end + 4 < with_comment.size()) {
      throw ConfigError(concat(file, ':', number, ": lines end in CR alone; save the file with LF or CRLF"));
    }
    if (!is_wide && !is_utf8(without_comment(with_comment)))
      throw ConfigError(concat(file, ':', number, ": not UTF-8; save the file with that encoding"));
    if (line.starts_with("```"))
      throw ConfigError(concat(file, ':', number, ": a Markdown fence; remove it"));
    if (has("\u00a0"))
      throw ConfigError(concat(file, ':', number, ": a no-break space; replace it with a plain one"));
    if (opens_with_curly_quote(line)) {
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
