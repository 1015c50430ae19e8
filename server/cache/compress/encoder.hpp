#pragma once

#include <string_view>

#include "cache/object/body.hpp"

namespace herdless::cache {

// `coding` is one of http::codings. Nothing if it saves next to nothing. `plain` has least_compressed_size or
// more.
BodyPtr encode(Memory& memory, http::Bytes plain, std::string_view coding);

}  // namespace herdless::cache
