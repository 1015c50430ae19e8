#pragma once

#include <string_view>

#include "http/message/head.hpp"
#include "net/limits.hpp"

namespace herdless::net {

// `text` is one whole head, up to and including its empty line.
Fault parse_head(std::string_view text, const Limits& limits, http::RequestHead& head);
Fault parse_head(std::string_view text, const Limits& limits, http::ResponseHead& head);

}  // namespace herdless::net
