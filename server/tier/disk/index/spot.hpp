#pragma once

#include "cache/object/answer.hpp"

namespace herdless::disk {

// A segment's number, and then an offset in it. It only ever grows, so it also says which was written first.
using Place = uint64_t;
constexpr Place nowhere = 0;
constexpr Place place_of(uint32_t segment, uint64_t offset) {
  return uint64_t{segment} << 32U | offset;
}
constexpr uint32_t segment_of(Place place) {
  return static_cast<uint32_t>(place >> 32U);
}
constexpr uint32_t offset_of(Place place) {
  return static_cast<uint32_t>(place);
}

// XXH3, which is part of the format.
uint64_t hash_of(std::string_view bytes, uint64_t seed = 0);

// One variant of one page, by hashes. What is read under it is still checked against the request.
struct Name {
  uint64_t page = 0;
  uint32_t variant = 0;

  static uint32_t variant_of(std::string_view vary, std::string_view values) {
    return static_cast<uint32_t>(hash_of(values, hash_of(vary)));
  }
  static Name of(std::string_view key, const cache::Answer& answer) {
    return {hash_of(key), variant_of(answer.vary, answer.values)};
  }
  bool operator==(const Name&) const = default;
};

// All that memory holds of a copy on disk.
struct Spot {
  uint64_t page = 0;
  Place place = nowhere;
  uint32_t variant = 0;
  uint32_t size = 0;
  uint32_t softened_at = 0;  // by a soft purge: a second of the Timeline
  uint8_t vary = 0;          // a hash, so that one read tells which of a page's variants is wanted
  // Their sum is twice the base-2 logarithm of what keeping a byte of it is worth.
  int8_t price = 0;  // for its render time
  int8_t heat = 0;   // grows with each hit, and falls each time that it is spared
  bool has_forms : 1 = false;
  bool is_checked : 1 = false;   // this process has written or verified it
  bool is_outdated : 1 = false;  // memory has had a later copy, so this one is only for after a crash
  bool is_doomed : 1 = false;    // and not even for that

  static uint8_t vary_of(std::string_view vary) { return static_cast<uint8_t>(hash_of(vary)); }
  Name name() const { return {page, variant}; }
};
static_assert(sizeof(Spot) == 32);

}  // namespace herdless::disk
