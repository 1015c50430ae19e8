#pragma once

#include <map>
#include <string>

namespace herdless::config {

// The files that are made from the table of settings, as they should be, by their path from the project's
// folder: the JSON Schema, the commented file, and the manual's pages with their tables filled in.
std::map<std::string, std::string> reference_files(const std::string& project);

}  // namespace herdless::config
