#include "advice/yaml_editor.hpp"

#include "http/text/text.hpp"
#include "observe/log.hpp"

namespace herdless::advice {
namespace {

constexpr size_t widest_comment = 116;

size_t indent_of(const std::string& line) {
  return std::min(line.find_first_not_of(' '), line.size());
}

bool is_blank_or_comment(const std::string& line) {
  return indent_of(line) == line.size() || line[indent_of(line)] == '#';
}

// Includes the keys that `<<` merges in. The mapping's own keys take precedence.
std::vector<std::pair<std::string, YAML::Node>> members_of(const YAML::Node& mapping) {
  std::vector<std::pair<std::string, YAML::Node>> members;
  const auto add = [&](const std::string& name, const YAML::Node& value) {
    if (std::ranges::count(members, name, &decltype(members)::value_type::first) == 0)
      members.emplace_back(name, value);
  };
  if (!mapping.IsMap()) return members;
  for (const auto& member : mapping) {
    if (member.first.Scalar() != "<<") add(member.first.Scalar(), member.second);
  }
  const YAML::Node merged = mapping["<<"];
  for (size_t i = 0; merged && i < (merged.IsSequence() ? merged.size() : 1); ++i) {
    for (const auto& [name, value] : members_of(merged.IsSequence() ? merged[i] : merged)) add(name, value);
  }
  return members;
}

std::vector<std::string> in_block_style(const YAML::Node& node, std::string_view indent) {
  std::vector<std::string> lines;
  for (const auto& [name, value] : members_of(node))
    lines.push_back(concat(indent, yaml_text(name), ": ", in_flow_style(value)));
  for (size_t i = 0; node.IsSequence() && i < node.size(); ++i)
    lines.push_back(concat(indent, "- ", in_flow_style(node[i])));
  return lines;
}

}  // namespace

std::string yaml_text(std::string_view text) {
  const auto is_safe = [](char c) {
    return http::is_alpha(c) || http::is_digit(c) ||
           std::string_view("_./*-").find(c) != std::string_view::npos;
  };
  const bool is_plain = !text.empty() && std::ranges::all_of(text, is_safe) && text.front() != '*' &&
                        text.front() != '-' && !http::iequals(text, "null");
  std::string escaped;
  observe::append_escaped(escaped, text);
  return is_plain ? escaped : '"' + escaped + '"';
}

std::string yaml_list(const policy::Names& names) {
  std::string out;
  for (const std::string& name : names) append(out, out.empty() ? "" : ", ", yaml_text(name));
  return '[' + out + ']';
}

std::string as_a_pattern(std::string_view path) {
  constexpr std::string_view special = "*${|\\,";
  constexpr std::string_view hex = "0123456789ABCDEF";
  std::string pattern;
  for (const char c : path) {
    const auto byte = static_cast<unsigned char>(c);
    special.find(c) == std::string_view::npos&& byte < 0x80
        ? pattern.push_back(c)
        : append(pattern, '%', hex[byte >> 4U], hex[byte & 15U]);
  }
  return pattern;
}

std::string in_flow_style(const YAML::Node& node) {
  if (node.IsScalar()) {
    YAML::Emitter quoted;
    quoted << YAML::DoubleQuoted << node.Scalar();
    return yaml_text(node.Scalar()).front() == '"' ? quoted.c_str() : node.Scalar();
  }
  std::string out;
  for (const auto& [name, value] : members_of(node))
    append(out, out.empty() ? "" : ", ", yaml_text(name), ": ", in_flow_style(value));
  for (size_t i = 0; node.IsSequence() && i < node.size(); ++i)
    append(out, i == 0 ? "" : ", ", in_flow_style(node[i]));
  return node.IsMap() ? '{' + out + '}' : node.IsSequence() ? '[' + out + ']' : "null";
}

YamlEditor::YamlEditor(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const YAML::Node document = YAML::Load(std::string(text));
  // JSON, or UTF-16
  if (document.Style() == YAML::EmitterStyle::Flow || text.find('\0') != std::string_view::npos) {
    lines_ = in_block_style(document, "");
    return;
  }
  while (!text.empty()) {
    const std::string_view line = http::take_until(text, '\n');
    lines_.emplace_back(line.substr(0, line.size() - (line.ends_with('\r') ? 1 : 0)));
  }
}

std::string YamlEditor::text() const {
  std::string out;
  for (const std::string& line : lines_) append(out, line, '\n');
  return out;
}

YAML::Node YamlEditor::at(const Path& path) const {
  YAML::Node node = YAML::Load(text());
  for (const std::string& name : path) {
    const auto members = members_of(node);
    const auto found = std::ranges::find(members, name, &std::pair<std::string, YAML::Node>::first);
    if (found == members.end()) return YAML::Node(YAML::NodeType::Undefined);
    node.reset(found->second);
  }
  return node;
}

std::optional<YamlEditor::Key> YamlEditor::key_at(const Path& path) const {
  const YAML::Node parent = at({path.begin(), path.end() - 1});
  for (auto member = parent.begin(); parent.IsMap() && member != parent.end(); ++member) {
    const YAML::Mark mark = member->first.Mark();
    if (member->first.Scalar() == path.back())
      return Key{static_cast<size_t>(mark.line), static_cast<size_t>(mark.column)};
  }
  return std::nullopt;
}

size_t YamlEditor::end_of(Key key) const {
  size_t end = key.line + 1;
  for (size_t line = end; line < lines_.size(); ++line) {
    const std::string& text = lines_[line];
    if (is_blank_or_comment(text)) continue;
    const std::string_view rest = std::string_view(text).substr(indent_of(text));
    // A list's items, and a closing bracket, may be as far left as their key.
    if (indent_of(text) <= key.column &&
        !(indent_of(text) == key.column &&
          (rest.starts_with("- ") || rest == "-" || rest[0] == ']' || rest[0] == '}')))
      break;
    end = line + 1;
  }
  return end;
}

// The value of an alias is in lines that belong to another key.
bool YamlEditor::is_own_block(const YAML::Node& value, Key key) const {
  return value.Style() == YAML::EmitterStyle::Block && std::cmp_greater_equal(value.Mark().line, key.line) &&
         std::cmp_less(value.Mark().line, end_of(key));
}

void YamlEditor::unfold(const Path& path) {
  const YAML::Node node = at(path);
  const std::optional<Key> key = key_at(path);
  if (key && is_own_block(node, *key)) return;
  std::vector<std::string> lines = node.IsDefined() ? in_block_style(node, "  ") : std::vector<std::string>();
  // `origin: URL` is short for `origin: {url: URL}`.
  if (node.IsDefined() && path == Path{"origin"} && !node.IsMap()) lines = {"  url: " + in_flow_style(node)};
  lines.insert(lines.begin(), path.back() + ':');
  put(path, "", lines);
}

void YamlEditor::put(const Path& path, std::string_view comment, const std::vector<std::string>& lines) {
  if (const std::optional<Key> key = key_at(path))
    return replace(key->line, end_of(*key), key->column, comment, lines);
  const Path outer(path.begin(), path.end() - 1);
  const YAML::Node parent = at(outer);
  const auto own_column = [&] { return static_cast<size_t>(parent.begin()->first.Mark().column); };
  if (outer.empty()) {
    size_t end = lines_.size();
    while (end > 0 && (lines_[end - 1].empty() || lines_[end - 1] == "...")) --end;
    return replace(end, end, own_column(), comment, lines);
  }
  const Key key = key_at(outer).value();
  replace(end_of(key), end_of(key), parent.IsMap() ? own_column() : key.column + 2, comment, lines);
}

void YamlEditor::set(const Path& path, const std::string& yaml, std::string_view comment) {
  for (auto end = path.begin() + 1; end < path.end(); ++end) unfold({path.begin(), end});
  put(path, comment, {concat(path.back(), ": ", yaml)});
}

void YamlEditor::add_to_list(const Path& path, const policy::Names& names, std::string_view comment) {
  const YAML::Node written = at(path);
  if (const std::optional<Key> key = key_at(path);
      key && written.IsSequence() && is_own_block(written, *key)) {
    std::vector<std::string> lines;
    for (const std::string& name : names) lines.push_back("- " + yaml_text(name));
    const size_t first_item = static_cast<size_t>(written[0].Mark().line);
    return replace(end_of(*key), end_of(*key), indent_of(lines_.at(first_item)), comment, lines);
  }
  std::string items = !written.IsDefined() || written.IsNull() ? "[]"
                      : written.IsScalar()                     ? '[' + in_flow_style(written) + ']'
                                                               : in_flow_style(written);
  items.pop_back();
  set(path, concat(items, items.size() > 1 ? ", " : "", yaml_list(names).substr(1)), comment);
}

void YamlEditor::add_route(std::optional<size_t> before, const std::string& yaml, std::string_view comment) {
  const Path path{"routes"};
  // One route may stand for a list of one.
  if (const YAML::Node only = at(path); only.IsMap())
    put(path, "", {"routes: [" + in_flow_style(only) + ']'});
  unfold(path);
  const Key key = key_at(path).value();
  std::vector<size_t> items;
  for (size_t line = key.line + 1; line < end_of(key); ++line) {
    const bool is_item = !is_blank_or_comment(lines_[line]) && lines_[line][indent_of(lines_[line])] == '-';
    if (is_item && (items.empty() || indent_of(lines_[line]) == indent_of(lines_[items.front()])))
      items.push_back(line);
  }
  size_t line = before < items.size() && before ? items[*before] : end_of(key);
  while (before && line > key.line + 1 && is_blank_or_comment(lines_[line - 1])) --line;
  replace(line, line, items.empty() ? key.column + 2 : indent_of(lines_[items.front()]), comment,
          {"- " + yaml});
}

void YamlEditor::replace(size_t first, size_t end, size_t indent, std::string_view comment,
                         const std::vector<std::string>& lines) {
  const std::string margin(indent, ' ');
  std::vector<std::string> fresh;
  while (!comment.empty()) {
    std::string rest(http::take_until(comment, '\n'));
    std::ranges::replace_if(
        rest, [](char c) { return c < ' ' || c > '~'; }, '?');
    while (!rest.empty()) {
      const size_t room = widest_comment - std::min(indent, widest_comment / 2);
      const size_t size = rest.size() <= room ? rest.size() : std::min(rest.rfind(' ', room), rest.size());
      fresh.push_back(concat(margin, "# ", rest.substr(0, size)));
      rest.erase(0, size + 1);
    }
  }
  for (const std::string& line : lines) fresh.push_back(margin + line);
  lines_.insert(lines_.erase(lines_.begin() + static_cast<ptrdiff_t>(first),
                             lines_.begin() + static_cast<ptrdiff_t>(end)),
                fresh.begin(), fresh.end());
}

}  // namespace herdless::advice
