#pragma once

#include <optional>

#include "cache/object/entry.hpp"

namespace herdless::cache {

// An entry as bytes, for the disk and for other processes. Its times are relative to the moment of
// writing, so the reader's clock need not agree. docs/architecture.md gives the layout.
constexpr uint8_t record_version = 1;
// The layout is the same. An outline has its own version so that an older release does not take it for a
// page.
constexpr uint8_t outline_version = 2;

std::string encode_record(std::string_view key, const Entry& entry, Time now);
// This is for a container that keeps the body beside it.
std::string encode_record_without_body(std::string_view key, const Entry& entry, Time now);

// A decoded record, as this release would have stored it. It points into the bytes that it was read from.
struct Record {
  std::string_view key;
  Answer answer;
  std::string_view body;
  policy::Freshness freshness;
  // These hold the answer's values and tags if they differ from the stored ones.
  std::shared_ptr<const std::string> own_values;
  std::shared_ptr<const std::string> own_tags;

  // `route` must be the one under whose rules it was stored.
  EntryPtr into_entry(Memory& memory, const policy::Route& route, uint64_t shared_id = 0,
                      Body::Place place = Body::Place::best) const;
};

// `written_at` is the moment of writing on our clock. Returns nothing if the bytes are damaged or of an
// unknown version.
std::optional<Record> decode_record(std::string_view bytes, Time written_at);
// This is quicker, for a record that is known to be intact and that release 0.1.0 cannot have written.
std::optional<Record> decode_checked_record(std::string_view bytes, Time written_at);

}  // namespace herdless::cache
