#pragma once

#include "tier/fleet/node.hpp"

// A large record is a list of parts under a key of its own, which plain commands fill and read one at a time.
// In its place, the entry has a stub that release 0.1.0 takes for a miss.
namespace herdless::fleet {

// Lua copies and hashes every byte that passes through it.
constexpr size_t largest_record_in_lua = size_t{128} << 10U;

// `entries` is the key of the page's hash, and `id` that of the entry.
std::string key_of_parts(std::string_view entries, std::string_view id);

// Gives the stub, or nothing if a part was refused.
Task<std::string> write_parts(Node& node, net::Loop& loop, std::string key, std::string_view record,
                              Duration life);
// Gives anything but a stub back as it is. A part that is missing leaves a record that fails its checksum.
Task<std::string> read_parts(Node& node, net::Loop& loop, std::string key, std::string stub,
                             size_t most_bytes);

}  // namespace herdless::fleet
