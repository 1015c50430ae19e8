#include "config/yaml/files.hpp"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "config/config.hpp"
#include "config/settings/units.hpp"

namespace herdless::config {

std::string read_whole_file(const std::string& path, size_t max_size) {
  std::ifstream file(path, std::ios::binary);
  std::string text(max_size + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad())
    throw ConfigError(concat(path, ": ", std::generic_category().message(errno)));
  if (static_cast<size_t>(file.gcount()) > max_size)
    throw ConfigError(concat(path, ": larger than ", format_size(max_size)));
  return text.substr(0, static_cast<size_t>(file.gcount()));
}

void require_writable(const std::string& path, std::string_view setting) {
  const std::filesystem::path folder = std::filesystem::absolute(path).parent_path();
  const bool is_writable =
      access(path.c_str(), W_OK) == 0 || (errno == ENOENT && access(folder.c_str(), W_OK | X_OK) == 0);
  const int error = !is_writable ? errno : std::filesystem::is_directory(path) ? EISDIR : 0;
  if (error != 0)
    throw ConfigError(concat(setting, ": cannot open ", path, ": ", std::generic_category().message(error)));
}

}  // namespace herdless::config
