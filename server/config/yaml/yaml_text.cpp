#include "config/yaml/yaml_text.hpp"

#include <yaml-cpp/eventhandler.h>

#include <yaml-cpp/depthguard.h>
#include <algorithm>
#include <boost/algorithm/string/classification.hpp>
#include <nlohmann/json.hpp>
#include <sstream>

#include "config/config.hpp"

namespace herdless::config {
namespace {

std::string_view line_of(std::string_view text, int index) {
  for (; index > 0; --index) http::take_until(text, '\n');
  return http::before(text, '\n');
}

// Returns the likely cause, which yaml-cpp's own message does not give.
std::string_view hint_for(std::string_view line) {
  if (http::contains_any(line, {": *", "[*", ", *", "- *"}))
    return "; a value that starts with * needs quotes";
  if (http::contains_any(line, {": [:"})) return "; an IPv6 address needs quotes";
  return http::contains_any(line, {"${"}) ? "; inside { } or [ ], a value with ${NAME} needs quotes" : "";
}

// A key without its colon is text that continues on the next line, so yaml-cpp blames a later line.
std::string suspect_before(const Source& source, int line) {
  std::string_view rest = source.text;
  int suspect = 0;
  for (int number = 1; number < line; ++number) {
    const std::string_view text = http::trim(http::before(http::take_until(rest, '\n'), '\r'));
    if (text.empty() || text.starts_with('#')) continue;
    suspect = text.ends_with(':') || text.find(": ") != std::string_view::npos ? 0 : number;
  }
  return suspect == 0 ? "" : concat("; it may continue line ", suspect, source.quote(suspect));
}

// Removes the zero bytes of UTF-16, which would keep us from recognising a secret.
std::string without_zeros(std::string_view text) {
  std::string kept(text);
  std::erase(kept, '\0');
  return kept;
}

// Judges both by the section, since a mistake may have separated a secret from its key, and by the line's
// words, since the secret may have left its section.
bool may_hold_secret(std::string_view text, int number) {
  std::string section;
  std::string line;
  for (; number > 0; --number) {
    line = http::lowercase(without_zeros(http::take_until(text, '\n')));
    if (line.find_first_of(" \t#-") != 0 && line.find_first_of(":{") != std::string::npos) section = line;
  }
  return http::contains_any(http::before(section, ':'), {"admin", "fleet", "purge", "x-", "{"}) ||
         http::contains_any(
             line, {"token:", "token\"", "password", "redis", "authorization:", "secret:", "-key:"}) ||
         line.find('@', line.find("//")) != std::string::npos;
}

// Keeps the key and the characters before the value, since invisible mistakes are usually there.
void mask_value(std::string& line) {
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  const auto colon = std::ranges::find(line, ':');
  const bool has_key = colon != line.end() && (colon + 1 == line.end() || !is_visible(colon[1]));
  const auto value = std::find_if(has_key ? colon + 1 : line.begin(), line.end(), is_visible);
  if (value != line.end()) line.replace(value, line.end(), "***");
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

// yaml-cpp would silently misread both: a tab ends the indentation, and a comment runs on past a lone CR.
void refuse_stray_controls(const Source& source) {
  std::string_view text = source.text;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = http::take_until(text, '\n');
    const size_t indent = line.find_first_not_of(" \t\r");
    const bool has_tab = indent != std::string_view::npos && line[indent] != '#' && line.find('\t') < indent;
    // In UTF-32, three zeros come between a CR and its LF.
    if (has_tab ||
        line.substr(0, line.size() - std::min<size_t>(line.size(), 4)).find('\r') != std::string_view::npos) {
      throw ConfigError(concat(source.file, ':', number,
                               ": not valid YAML: indent with spaces, and end lines with LF or CRLF",
                               source.quote(number)));
    }
  }
}

// yaml-cpp allocates a kilobyte for each value before we can check any.
void refuse_too_many_values(const Source& source) {
  constexpr ptrdiff_t most_marks = 200'000;
  if (std::ranges::count_if(source.text, boost::is_any_of("[{,:-?")) > most_marks) {
    throw ConfigError(concat(source.file, ": too many keys and items: more than ", most_marks,
                             " of the characters [ { , : - and ?"));
  }
}

}  // namespace

std::string escaped(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
}

std::string Source::line(int number) const {
  std::string whole = without_zeros(line_of(text, number - 1));
  if (whole.ends_with('\r')) whole.pop_back();
  return whole;
}

std::string Source::quote(int number, std::string_view last_shown) const {
  constexpr size_t longest = 200;
  std::string shown = line(number);
  if (may_hold_secret(text, number)) mask_value(shown);
  if (const size_t at = shown.find(last_shown); !last_shown.empty() && at != std::string::npos)
    shown.resize(at + last_shown.size());
  return shown.empty() ? "" : concat(" (the line is ", escaped(shown.substr(0, longest)), ')');
}

YAML::Node parse_yaml(const Source& source) {
  refuse_too_many_values(source);
  refuse_stray_controls(source);
  const std::string text(source.text);
  try {
    if (const auto line = SecondDocumentFinder().line_in(text))
      throw ConfigError(concat(source.file, ':', *line,
                               ": a second YAML document, or stray text after the first",
                               source.quote(*line)));
    return YAML::Load(text);
  } catch (const YAML::DeepRecursion& error) {
    throw ConfigError(
        concat(source.file, ':', error.mark.line + 1, ": nested more than ", error.depth() - 1, " deep"));
  } catch (const YAML::Exception& error) {
    const int line = error.mark.line + 1;
    throw ConfigError(concat(source.file, ':', line, ": not valid YAML: ", error.msg,
                             hint_for(line_of(text, line - 1)), source.quote(line),
                             suspect_before(source, line)));
  }
}

}  // namespace herdless::config
