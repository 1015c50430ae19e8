#pragma once

#include <string_view>

#include "cache/object/layout.hpp"

namespace herdless::cache {

// `coding` is one of http::codings. Null means that it saves too little. `plain` has least_compressed_size or
// more.
BodyPtr encode(Memory& memory, http::Bytes plain, std::string_view coding);

// Returns nothing if the system is out of memory.
std::optional<Layout::Deflated> deflate_runs(Memory& memory, const Layout& layout);

// Whether samples of the body look compressed or encrypted. Finding out by compressing it costs 100 times
// more.
bool looks_random(http::Bytes plain);

}  // namespace herdless::cache
