#include "config/config.hpp"

#include <unistd.h>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "config/settings/table.hpp"
#include "config/settings/units.hpp"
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

std::string read_whole_file(const std::string& path, size_t max_size) {
  std::ifstream file(path, std::ios::binary);
  std::string text(max_size + 1, '\0');
  const auto size = static_cast<size_t>(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad())
    throw ConfigError(concat(path, ": ", std::generic_category().message(errno)));
  if (size > max_size) throw ConfigError(concat(path, ": larger than ", format_size(max_size)));
  return text.substr(0, size);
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
  YAML::Node document(YAML::NodeType::Map);
  for (const Flag& flag : flags) {
    const size_t dot = flag.path.find('.');
    YAML::Node section = dot == std::string::npos ? document : document[flag.path.substr(0, dot)];
    section[flag.path.substr(dot + 1)] = flag.value;
    source.flag_names[flag.path] = flag.name;
  }
  return Table().read(source, document);
}

void check_output_files(const Config& config) {
  if (const std::string& log = config.log.access; log != "off" && log != "stdout") {
    const std::filesystem::path folder = std::filesystem::absolute(log).parent_path();
    const bool is_writable =
        access(log.c_str(), W_OK) == 0 || (errno == ENOENT && access(folder.c_str(), W_OK | X_OK) == 0);
    const int error = !is_writable ? errno : std::filesystem::is_directory(log) ? EISDIR : 0;
    if (error != 0)
      throw ConfigError(
          concat("log.access: cannot open ", log, ": ", std::generic_category().message(error)));
  }
  try {
    disk::check_paths(config.disk);
  } catch (const std::runtime_error& error) {
    throw ConfigError(error.what());
  }
}

}  // namespace herdless::config
