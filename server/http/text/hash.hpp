#pragma once

#include <string_view>

namespace herdless::http {

// For tables of what clients choose. Without the key, they cannot make their texts collide.
size_t keyed_hash(std::string_view text);

// Call it before the first table is filled. Until then the key is a fixed one, so that tests repeat.
void choose_hash_key();

}  // namespace herdless::http
