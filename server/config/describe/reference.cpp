#include "config/describe/reference.hpp"

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "config/settings/table.hpp"

namespace herdless::config {
namespace {

// Returns a setting's help without its links.
std::string plain_help(const Setting& setting) {
  std::string help(setting.help);
  for (size_t end = help.find("]("); end != std::string::npos; end = help.find("](")) {
    help.erase(end, help.find(')', end) + 1 - end);
    help.erase(help.rfind('[', end), 1);
  }
  return help;
}

using Json = nlohmann::ordered_json;

Json as_json(const YAML::Node& node) {
  Json json = node.IsMap() ? Json::object() : Json::array();
  if (node.IsScalar()) {
    json = Json::parse(node.Scalar(), nullptr, false);
    return json.is_discarded() ? Json(node.Scalar()) : json;
  }
  for (const auto& item : node) {
    if (node.IsMap())
      json[item.first.Scalar()] = as_json(item.second);
    else
      json.push_back(as_json(item));
  }
  return json;
}

class SchemaWriter {
 public:
  Json of_keys(const Type& section, bool inherits) {
    Json object{{"type", {"object", "null"}}, {"additionalProperties", false}};
    for (const Setting& setting : *section.keys) {
      Json& property = object["properties"][std::string(setting.name)];
      property["description"] = plain_help(setting);
      if (setting.initial.is_default()) {
        property["default"] = as_json(YAML::Load(setting.initial.yaml));
      } else if (!setting.type.keys) {
        property["examples"] = Json::array({as_json(YAML::Load(setting.initial.yaml))});
      }
      property.update(of_value(setting));
    }
    for (const Setting& setting : *section.keys) {
      if (setting.initial.kind == Initial::Kind::required && !inherits)
        object["required"].push_back(setting.name);
    }
    return object;
  }

  Json definitions;

 private:
  Json of_value(const Setting& setting) {
    const Type& type = setting.type;
    Json one = type.keys              ? of_section(setting)
               : type.choices.empty() ? Json{{"type", type.json_types}}
                                      : Json{{"enum", type.choices}};
    if (type.bounds) {
      one["minimum"] = type.bounds->first;
      one["maximum"] = type.bounds->second;
    }
    if (!type.pattern.empty()) one["pattern"] = type.pattern;
    return type.is_list ? Json{{"anyOf", {one, {{"type", "array"}, {"items", one}}}}} : one;
  }

  Json of_section(const Setting& setting) {
    const Type& type = setting.type;
    Json object = of_keys(type, setting.is_repeat);
    if (!type.short_for.empty())
      object = {
          {"anyOf", {of_value(*std::ranges::find(*type.keys, type.short_for, &Setting::name)), object}}};
    std::string name(setting.name);
    while (definitions.contains(name) && definitions[name] != object) name += '_';
    definitions[name] = object;
    return {{"$ref", "#/$defs/" + name}};
  }
};

// Writes one line for each setting, so that changing a setting changes one line.
void write_json(std::string& out, const Json& json, const std::string& indent, bool is_leaf = false) {
  if (is_leaf || !json.is_structured() || json.dump().find("\"description\"") == std::string::npos)
    return append(out, json.dump());
  out += json.is_object() ? '{' : '[';
  for (const auto& item : json.items()) {
    append(out, out.back() == '{' || out.back() == '[' ? "\n" : ",\n", indent, "  ",
           json.is_object() ? Json(item.key()).dump() + ": " : "");
    write_json(out, item.value(), indent + "  ", item.value().contains("description"));
  }
  append(out, '\n', indent, json.is_object() ? '}' : ']');
}

std::string json_schema_of(const Type& root) {
  SchemaWriter writer;
  Json schema{{"$schema", "https://json-schema.org/draft/2020-12/schema"},
              {"title", "herdless configuration"}};
  schema.update(writer.of_keys(root, false));
  schema["required"] = Json::array({"origin"});
  schema["patternProperties"] = {{"^x-", true}};
  schema["$defs"] = writer.definitions;
  std::string out;
  write_json(out, schema, "");
  return out + '\n';
}

constexpr size_t longest_shown_default = 60;

bool is_abridged(const Initial& initial) {
  return initial.yaml.size() > longest_shown_default;
}

std::string abridged(const Initial& initial) {
  return is_abridged(initial) ? initial.yaml.substr(0, initial.yaml.find(", ", 16)) + ", ...]" : initial.yaml;
}

std::string commented_line(const Setting& setting, const std::string& lead, const std::string& value) {
  constexpr size_t comment_column = 40;
  std::string line = concat(lead, setting.name, ':', value.empty() ? "" : " ", value);
  line.resize(std::max(line.size() + 2, comment_column), ' ');
  std::string help = plain_help(setting);
  help.resize(std::min(help.find(". "), help.size()));
  std::erase(help, '`');
  return concat(line, "# ", help, '\n');
}

// `indent` starts with `#` inside what is commented out.
void write_keys(std::string& out, const Type& section, const std::string& indent) {
  bool needs_dash = section.is_list;
  for (const Setting& setting : *section.keys) {
    if (setting.is_repeat) continue;
    const Initial& initial = setting.initial;
    const bool has_two_forms = setting.type.keys && initial.is_default();
    if (indent.empty()) out += '\n';
    if (has_two_forms) out += commented_line(setting, indent, initial.yaml);
    const bool is_example = initial.kind == Initial::Kind::unset || has_two_forms || is_abridged(initial);
    const std::string own = is_example && indent.find('#') == std::string::npos ? indent + "# " : indent;
    const std::string lead = std::exchange(needs_dash, false) ? own.substr(0, own.size() - 2) + "- " : own;
    out += has_two_forms ? concat(lead, setting.name, ":\n")
                         : commented_line(setting, lead, setting.type.keys ? "" : abridged(initial));
    if (setting.type.keys) write_keys(out, setting.type, own + (setting.type.is_list ? "    " : "  "));
  }
}

std::string commented_file(const Type& root) {
  std::string out =
      "# Every key, with its default. What is commented out is an example, and so is the one required key, "
      "origin.url.\n"
      "# docs/configuration.md is the reference. ${NAME} in a value reads the environment.\n";
  write_keys(out, root, "");
  return out;
}

std::string table_row(std::string_view path, const Setting& setting) {
  for (const std::string_view of_a_route : {"defaults.", "routes[]."}) {
    if (path.starts_with(of_a_route)) path.remove_prefix(of_a_route.size());
  }
  const Initial& initial = setting.initial;
  std::string range = setting.type.range;
  for (const std::string_view word : setting.type.choices)
    append(range, range.empty() ? "`" : ", `", word, '`');
  return concat("| `", path, setting.sharing >= Sharing::affected ? "` † | " : "` | ",
                initial.is_default() ? concat('`', abridged(initial), '`') : initial.instead, " | ", range,
                " | ", setting.help, " |\n");
}

// Fills in what lies between `<!-- settings: KEY KEY -->` and `<!-- end -->`.
std::string with_tables(const std::string& file, const Type& root, std::set<std::string_view>& unplaced) {
  constexpr std::string_view start = "<!-- settings: ";
  std::ifstream page(file);
  std::string out;
  for (std::string line; std::getline(page, line);) {
    append(out, line, '\n');
    if (!line.starts_with(start)) continue;
    out += "| Key | Default | Range | Meaning |\n|---|---|---|---|\n";
    std::istringstream words(line.substr(start.size()));
    for (std::string top; words >> top;) {
      unplaced.erase(top);
      for_each_setting(root, [&](const std::string& path, const Setting& setting) {
        const bool has_row = !setting.type.keys || setting.type.is_list;
        if (has_row && path.substr(0, path.find_first_of(".[")) == top) out += table_row(path, setting);
      });
    }
    while (std::getline(page, line) && line != "<!-- end -->") {
    }
    out += "<!-- end -->\n";
  }
  return out;
}

}  // namespace

std::map<std::string, std::string> reference_files(const std::string& project) {
  const Table table;
  std::map<std::string, std::string> files{{"config/schema.json", json_schema_of(table.root)},
                                           {"config/full.yaml", commented_file(table.root)}};
  std::set<std::string_view> unplaced;
  for (const Setting& setting : *table.root.keys) unplaced.insert(setting.name);
  for (const char* page : {"docs/configuration.md", "docs/limits.md"})
    files[page] = with_tables(concat(project, '/', page), table.root, unplaced);
  if (!unplaced.empty())
    throw std::runtime_error(concat("no table of the manual has `", *unplaced.begin(), '`'));
  return files;
}

}  // namespace herdless::config
