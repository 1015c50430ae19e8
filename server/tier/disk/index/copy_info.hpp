#pragma once

#include "cache/object/answer.hpp"

namespace herdless::disk {

// A segment's number, followed by an offset in that segment. A later write always has a higher position.
using Position = uint64_t;
constexpr Position no_position = 0;
constexpr Position position_of(uint32_t segment, uint64_t offset) {
  return uint64_t{segment} << 32U | offset;
}
constexpr uint32_t segment_of(Position position) {
  return static_cast<uint32_t>(position >> 32U);
}
constexpr uint32_t offset_of(Position position) {
  return static_cast<uint32_t>(position);
}

// This is XXH3, which is part of the stored format.
uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);

// Identifies one variant of one page by hashes. Hashes can collide, so a copy that is read is still checked
// against the request.
struct CopyId {
  uint64_t page = 0;
  uint32_t variant = 0;

  static uint32_t variant_of(std::string_view vary, std::string_view values) {
    return static_cast<uint32_t>(hash_of(values, hash_of(vary)));
  }
  static CopyId of(std::string_view key, const cache::Answer& answer) {
    return {hash_of(key), variant_of(answer.vary, answer.values)};
  }
  bool operator==(const CopyId&) const = default;
};

// All that memory holds about a copy on disk.
struct CopyInfo {
  uint64_t page = 0;
  Position position = no_position;
  uint32_t variant = 0;
  uint32_t size = 0;
  uint32_t softened_at = 0;  // the second on the Timeline at which it was soft-purged, or 0
  uint8_t vary = 0;          // a hash of its Vary, so that one read tells which variant a request wants
  // The sum of the two scores is twice the base-2 logarithm of what it is worth to keep a byte of the copy.
  int8_t cost_score = 0;  // comes from its render time
  int8_t hit_score = 0;   // rises with each hit, and falls each time that an eviction spares the copy
  bool has_forms : 1 = false;
  bool is_verified : 1 = false;   // this process has written it or verified its checksum
  bool is_outdated : 1 = false;   // memory has had a later copy, so this one is served only after a crash
  bool is_discarded : 1 = false;  // it is never served again, and the writer will delete it

  static uint8_t vary_of(std::string_view vary) { return static_cast<uint8_t>(hash_of(vary)); }
  CopyId id() const { return {page, variant}; }
};
static_assert(sizeof(CopyInfo) == 32);

}  // namespace herdless::disk
