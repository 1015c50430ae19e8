#pragma once

#include "cache/store/backing.hpp"
#include "tier/tier.hpp"

namespace herdless::tier {

// A request for a page that memory lacks.
struct Read {
  net::Loop& loop;
  const policy::Request& request;
  bool may_meet_esi;         // the work of ESI is done once for each entry, so the page belongs in memory
  bool sends_from_files;     // the connection can use sendfile
  bool can_compress;         // the compressor has time for another page
  bool needs_entry = false;  // the store has to decide what happens, as it does for an expired page
};

// A body that stays in a tier's file, and is read a piece at a time.
class FileBody {
 public:
  virtual ~FileBody() = default;
  // Gives the next bytes from that offset, which are valid until the next call. It gives none if it fails.
  virtual Task<std::string_view> read(uint64_t offset) = 0;
};

// What a tier found for a Read: an entry, a copy that stays in the tier's file, or nothing.
struct Copy {
  // A position without an entry means that the copy has just moved, so a second read may find it.
  cache::BackingCopy stored;
  cache::Reservation room;
  // These are set if the copy may be sent as it is, and need not enter the store.
  std::optional<policy::Freshness> times;
  cache::Answer answer;

  // These are for a copy that stays in the file. Without `pieces`, the bytes and the answer must be used at
  // once. With it, only the size of `bytes` counts.
  std::shared_ptr<const void> file;
  http::Bytes bytes;
  std::unique_ptr<FileBody> pieces;
};

}  // namespace herdless::tier
