#pragma once

#include <optional>

#include "cache/object/entry.hpp"

namespace herdless::cache {

// An entry as bytes, for the disk and for other processes. Its times are relative to the moment of
// writing, so the reader's clock need not agree. docs/architecture.md gives the layout.
constexpr uint8_t record_version = 1;
// The same layout. A release that would take an outline for a page does not read it.
constexpr uint8_t outline_version = 2;

std::string encode_record(std::string_view key, const Entry& entry, Time now);
// For a container that keeps the body beside it.
std::string encode_record_without_body(std::string_view key, const Entry& entry, Time now);

// It points into the bytes that it was read from, and is as this release would have stored it.
struct Record {
  std::string_view key;
  Answer answer;
  std::string_view body;
  policy::Freshness freshness;
  std::shared_ptr<const std::string> own_values;  // where the answer's are not those in the bytes
  std::shared_ptr<const std::string> own_tags;    // likewise

  // `route` is the one whose rules it has.
  EntryPtr into_entry(Memory& memory, const policy::Route& route, uint64_t shared_id = 0,
                      Body::Place place = Body::Place::best) const;
};

// `written_at` is that moment on our clock. Nothing if the bytes are damaged or of an unknown version.
std::optional<Record> decode_record(std::string_view bytes, Time written_at);
// Quicker, for one that is known to be intact, and that release 0.1.0 cannot have written.
std::optional<Record> decode_checked_record(std::string_view bytes, Time written_at);

}  // namespace herdless::cache
