#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "http/message/fields.hpp"

namespace herdless::http {

// The members of an RFC 8941 dictionary, or nothing if it is malformed. A value is given as it was
// written, without its parameters; a member with none has `?1`.
std::optional<std::vector<Field>> parse_dictionary(std::string_view text);

}  // namespace herdless::http
