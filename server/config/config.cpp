#include "config/config.hpp"

#include <system_error>

#include "config/settings/table.hpp"
#include "config/settings/units.hpp"
#include "config/yaml/files.hpp"
#include "config/yaml/yaml_text.hpp"

namespace herdless::config {

constexpr size_t max_file_size = size_t{4} << 20U;

const Config& defaults() {
  static const Config all = Table().finish();
  return all;
}

std::string default_of(std::string_view key) {
  const Table table;
  std::string yaml;
  for_each_setting(table.root, [&](const std::string& path, const Setting& setting) {
    if (path == key && setting.initial.is_default()) yaml = setting.initial.yaml;
  });
  return yaml;
}

Config load_config(const std::string& path) {
  return parse_config(read_whole_file(path, max_file_size), path);
}

Config reread_config(const Config& current) {
  if (current.file.empty()) throw ConfigError("herdless was started without --config");
  return load_config(current.file);
}

Config parse_config(const std::string& text, const std::string& file_name) {
  const Source source{file_name, text, {}};
  return Table().read(source, parse_yaml(source));
}

Config config_from_flags(const std::vector<Flag>& flags) {
  Source source;
  YAML::Node document;
  for (const Flag& flag : flags) {
    (flag.section.empty() ? document[flag.key] : document[flag.section][flag.key]) = flag.value;
    source.flag_names[flag.path()] = flag.name;
  }
  return Table().read(source, document);
}

}  // namespace herdless::config
