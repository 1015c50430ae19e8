#pragma once

#include "http/message/head.hpp"
#include "net/limits.hpp"

namespace herdless::net {

// A shortcut for a GET or a response whose head has arrived whole and is spelled in the usual way. It fills
// `head` as parse_head() would, and returns its size. For any other input it returns 0, and the full parser
// decides.
size_t take_plain_head(std::string_view input, const Limits& limits, http::RequestHead& head);
size_t take_plain_head(std::string_view input, const Limits& limits, http::ResponseHead& head);

}  // namespace herdless::net
