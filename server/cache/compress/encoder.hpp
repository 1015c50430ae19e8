#pragma once

#include <string_view>

#include "cache/object/body.hpp"

namespace herdless::cache {

// `coding` is one of http::codings. Nothing if it saves less than a tenth.
BodyPtr encode(Memory& memory, http::Bytes plain, std::string_view coding);

}  // namespace herdless::cache
