#pragma once

#include "cache/object/record.hpp"
#include "tier/disk/index/copy_info.hpp"
#include "tier/disk/index/segment.hpp"
#include "tier/disk/index/timeline.hpp"

namespace herdless::disk {

// One entry as it is stored in a segment. docs/architecture.md gives the layout. It points into the bytes
// that it was read from.
struct Frame {
  cache::Record record;  // without its body, unless the frame was read whole
  size_t body_offset = 0;
  size_t body_size = 0;
  bool forms_are_made = false;  // the entry was compressed, although that may have given no smaller form
  std::array<size_t, http::codings.size()> form_sizes{};  // the forms follow the body, in this order
  std::array<std::string_view, http::codings.size()> forms{};

  // Gives null for bytes that are damaged, or that were written at another position.
  static std::optional<Frame> read_whole(std::string_view bytes, Position position, const Timeline& timeline);
  // Reads a frame's first bytes, without verifying them. Gives null if they are too few.
  static std::optional<Frame> read_start(std::string_view bytes, const Timeline& timeline);

  bool has_forms() const { return form_sizes[0] + form_sizes[1] > 0; }
  cache::EntryPtr into_entry(cache::Memory& memory, const policy::Route& route, cache::Body::Place in) const;
};

// Verifies a frame a piece at a time, and gives its bytes up to the body. They are empty if it is damaged.
std::string read_verified_start(const Segment& segment, Position position, size_t size);

// The result has yet to be sealed with its checksum. `forms` may be null.
std::string encode_frame(std::string_view key, const cache::Entry& entry, const cache::Entry::Forms* forms,
                         const Timeline& timeline);
void seal_frame(std::string& bytes, Position position);

}  // namespace herdless::disk
