#pragma once

#include "tier/fleet/node.hpp"

// A page's records in Redis. A large record is a list of parts under a key of its own, which plain commands
// fill and read one at a time. The entry has a stub in place of the record.
namespace herdless::fleet {

// Lua copies and hashes every byte that passes through it.
constexpr size_t largest_record_in_lua = size_t{128} << 10U;
constexpr Duration longest_wait_for_memory = 5s;

inline std::string key_of_entries(const Node& node, std::string_view key) {
  return concat(node.settings().prefix, '{', key, '}');
}
// `entries` is the key of the page's hash, and `id` that of the entry.
inline std::string key_of_parts(std::string_view entries, std::string_view id) {
  return concat(entries, " parts ", id);
}

// Returns the stub, or nothing if a part was refused.
Task<std::string> write_parts(Node& node, net::Loop& loop, std::string key, std::string_view record,
                              Duration life);
// Returns anything but a stub unchanged. If a part is missing, the record fails its checksum. `held` grows to
// the size of the record.
Task<std::string> read_parts(Node& node, net::Loop& loop, std::string key, std::string stub,
                             size_t most_bytes, cache::Reservation& held);

// Calls back with each variant that Redis has of a page, except those that a hard purge covers.
Task<> visit_shared_variants(Node& node, const tier::Caller& caller, std::string key, size_t max_object,
                             std::function<void(const cache::Record&)> visit);

}  // namespace herdless::fleet
