#pragma once

#include <string>

namespace herdless::config {

// Both throw a ConfigError that names the file and the cause.
std::string read_whole_file(const std::string& path, size_t max_size);
// Without making or changing it.
void require_writable(const std::string& path, std::string_view setting);

}  // namespace herdless::config
