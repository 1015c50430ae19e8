#pragma once

#include <string_view>

namespace herdless::http {

// The hash for tables whose keys clients choose. They do not know its key, so they cannot cause collisions.
size_t keyed_hash(std::string_view text);

// Call it before the first table is filled. Until then the key is a fixed one, so that tests repeat.
void choose_hash_key();

}  // namespace herdless::http
