#pragma once

#include "http/message/head.hpp"
#include "net/limits.hpp"

namespace herdless::net {

// A shortcut for a GET or a response whose head has arrived whole and is spelled in the usual way. Gives the
// size of the head, with the result that parse_head() would give. For all else it gives 0 and judges nothing.
size_t take_plain_head(std::string_view input, const Limits& limits, http::RequestHead& head);
size_t take_plain_head(std::string_view input, const Limits& limits, http::ResponseHead& head);

}  // namespace herdless::net
