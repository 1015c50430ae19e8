#pragma once

#include <map>
#include <string>

namespace herdless::config {

// Returns the text of each file that is generated from the table of settings, by its path in the project: the
// JSON Schema, the commented file, and the manual's pages with their tables filled in.
std::map<std::string, std::string> reference_files(const std::string& project);

}  // namespace herdless::config
