#pragma once

#include "config/settings/setting.hpp"

namespace herdless::config {

std::string json_schema_of(const Type& root);
// A setting's help without its links.
std::string plain_help(const Setting& setting);

}  // namespace herdless::config
