#pragma once

#include "cache/object/record.hpp"
#include "tier/disk/index/spot.hpp"
#include "tier/disk/index/timeline.hpp"

namespace herdless::disk {

// One entry as a segment has it. docs/architecture.md gives the layout. It points into the bytes that it was
// read from.
struct Frame {
  cache::Record record;  // without its body, unless the frame was read whole
  size_t body_offset = 0;
  size_t body_size = 0;
  enum class Forms { not_made, none, some } forms_are = Forms::not_made;
  std::array<std::string_view, http::codings.size()> forms;

  // Nothing for bytes that are damaged, or that were written elsewhere.
  static std::optional<Frame> read_whole(std::string_view bytes, Place place, const Timeline& timeline);
  // From its first bytes, which it does not check. Nothing if they are too few.
  static std::optional<Frame> read_start(std::string_view bytes, const Timeline& timeline);

  cache::EntryPtr into_entry(cache::Memory& memory, const policy::Route& route,
                             cache::Body::Place place) const;
};

// It has yet to be sealed. `forms` are the entry's, or nothing.
std::string encode_frame(std::string_view key, const cache::Entry& entry, const cache::Entry::Forms* forms,
                         const Timeline& timeline);
void seal_frame(std::string& bytes, Place place);

}  // namespace herdless::disk
