#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "http/message/fields.hpp"

namespace herdless::http {

// Returns the members of an RFC 8941 dictionary, or nothing if it is malformed. Each value is as it was
// written, without its parameters. A member without a value gets `?1`.
std::optional<std::vector<Field>> parse_dictionary(std::string_view text);

}  // namespace herdless::http
