#include "http/url/path.hpp"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "http/text/text.hpp"

namespace herdless::http {
namespace {

constexpr size_t max_readings = 64;
constexpr size_t longest_read_path = 2048;

// Whether the escape at the start of the text is malformed, is a double escape, or would be a delimiter to a
// server that decodes before it parses.
bool is_ambiguous_escape(std::string_view text) {
  const int code = escaped_byte(text);
  if (code == '%') return text.size() >= 5 && hex_value(text[3]) >= 0 && hex_value(text[4]) >= 0;
  return code < ' ' || code == '/' || code == '\\' || code == '?' || code == '#' || code == ';';
}

std::string decoded(std::string_view path) {
  return percent_decode(path);
}

// Routes match the decoded path, so a slash that is to stay escaped takes a second escape.
std::string with_slashes_kept_escaped(std::string_view path) {
  std::string out;
  for (size_t i = 0; i < path.size(); ++i) {
    out.push_back(path[i]);
    if (iequals(path.substr(i, 3), "%2f")) out.append("25");
  }
  return out;
}

std::string cut_at_delimiter(std::string_view path) {
  return std::string(path.substr(0, path.find_first_of(std::string_view("?#\0\r\n", 5))));
}

std::string cut_at_semicolon(std::string_view path) {
  return std::string(before(path, ';'));
}

std::string without_segment_parameters(std::string_view path) {
  std::string out;
  bool in_parameters = false;
  for (const char c : path) {
    in_parameters = c == ';' || (in_parameters && c != '/');
    if (!in_parameters) out.push_back(c);
  }
  return out;
}

std::string without_controls(std::string_view path) {
  std::string out(path);
  std::erase_if(out, [](char c) { return c != ' ' && is_space_or_control(c); });
  return out;
}

std::string with_forward_slashes(std::string_view path) {
  return boost::replace_all_copy(std::string(path), "\\", "/");
}

std::string with_slashes_merged(std::string_view path) {
  std::string out(path);
  out.erase(std::unique(out.begin(), out.end(), [](char a, char b) { return a == '/' && b == '/'; }),
            out.end());
  return out;
}

}  // namespace

bool is_ambiguous_path(std::string_view path) {
  if (!path.starts_with('/')) return true;
  size_t segment_size = 0;
  size_t dots = 0;
  for (size_t i = 1; i <= path.size(); ++i) {
    const char c = i < path.size() ? path[i] : '/';
    if (c == '/') {
      if (segment_size == dots && dots <= 2 && (dots > 0 || i < path.size())) return true;
      segment_size = dots = 0;
      continue;
    }
    if (c == '\\' || c == ';' || c == '#' || is_space_or_control(c)) return true;
    ++segment_size;
    if (c == '.') ++dots;
    if (c == '%') {
      if (is_ambiguous_escape(path.substr(i))) return true;
      if (iequals(path.substr(i + 1, 2), "2e")) ++dots;
      i += 2;
    }
  }
  return false;
}

std::optional<std::vector<std::string>> readings_of(std::string_view path) {
  if (!path.starts_with('/') || path.size() > longest_read_path) return std::nullopt;
  std::vector<std::string> readings{std::string(path)};
  for (size_t i = 0; i < readings.size(); ++i) {
    for (const auto step :
         {decoded, with_slashes_kept_escaped, cut_at_delimiter, cut_at_semicolon, without_segment_parameters,
          without_controls, with_forward_slashes, with_slashes_merged, without_dot_segments}) {
      std::string reading = step(readings[i]);
      if (std::find(readings.begin(), readings.end(), reading) != readings.end()) continue;
      if (readings.size() == max_readings) return std::nullopt;
      readings.push_back(std::move(reading));
    }
  }
  return readings;
}

std::string without_dot_segments(std::string_view path) {
  std::string out;
  while (!path.empty()) {
    const std::string_view segment = path.substr(0, path.find('/', 1));
    path.remove_prefix(segment.size());
    if (segment == "/.." && !out.empty()) out.erase(out.rfind('/'));
    if (segment != "/." && segment != "/..") {
      out.append(segment);
    } else if (path.empty()) {
      out.push_back('/');
    }
  }
  return out;
}

}  // namespace herdless::http
