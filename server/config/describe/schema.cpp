#include "config/describe/schema.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "http/text/text.hpp"

namespace herdless::config {
namespace {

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

}  // namespace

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

std::string plain_help(const Setting& setting) {
  std::string help(setting.help);
  for (size_t end = help.find("]("); end != std::string::npos; end = help.find("](")) {
    help.erase(end, help.find(')', end) + 1 - end);
    help.erase(help.rfind('[', end), 1);
  }
  return help;
}

}  // namespace herdless::config
