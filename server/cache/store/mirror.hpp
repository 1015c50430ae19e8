#pragma once

#include <optional>
#include <span>

#include "cache/store/page.hpp"

namespace herdless::cache {

// An entry that was read from a Mirror, and is not in the store.
struct Recalled {
  EntryPtr entry;
  uint64_t place = 0;  // where the mirror has it
};

// What keeps copies of the store's entries, also of those that have been evicted. Each method is called with
// the key's Slot held, and must not wait.
class Mirror {
 public:
  virtual ~Mirror() = default;

  // The largest file that it would keep whole, in slices. 0 if it takes none.
  virtual uint64_t room_for_a_file() const = 0;
  virtual bool may_have(std::string_view key) const = 0;
  // The entry's times after the purges since it was copied. Nothing if it has been removed or replaced.
  virtual std::optional<policy::Freshness> vouch_for(std::string_view key, const Recalled& recalled) = 0;

  // `before` is what the page had, with any entry that it has just taken back.
  virtual void note_change(const Page& page, std::span<const EntryPtr> before) = 0;
  virtual void note_eviction(const Page& page) = 0;
};

}  // namespace herdless::cache
