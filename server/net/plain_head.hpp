#pragma once

#include "http/head.hpp"
#include "net/limits.hpp"

namespace herdless::net {

// A shortcut for a GET that has arrived whole, has no body, and is spelled as browsers spell it. Gives the
// size of its head, with the result that parse_head() would give. For all else it gives 0 and judges nothing.
size_t take_plain_head(std::string_view input, const Limits& limits, http::RequestHead& head);

}  // namespace herdless::net
