#pragma once

#include <optional>
#include <span>

#include "cache/store/page.hpp"

namespace herdless::cache {

// An entry that was read from the backing tier and is not in the store.
struct BackingCopy {
  EntryPtr entry;
  uint64_t position = 0;  // where the tier has it
};

// The store's view of the tier that it writes its entries to, and that keeps them after an eviction. Except
// for wait_for_writes(), each method is called with the page's lock held and must not wait.
class Backing {
 public:
  virtual ~Backing() = default;

  // The size of the largest file that the tier would keep whole, in slices. 0 means that it takes none.
  virtual uint64_t room_for_a_file() const = 0;
  virtual bool may_have(std::string_view key) const = 0;
  // The copy's times after all purges so far. Null means that it has been removed or replaced.
  virtual std::optional<policy::Freshness> current_times(std::string_view key, const BackingCopy& copy) = 0;

  // `before` has the page's former entries, and any entry that it has just got back from the tier.
  virtual void note_change(const Page& page, std::span<const EntryPtr> before) = 0;
  // True means that the tier holds on to an entry until it has written it.
  virtual bool note_eviction(const Page& page) = 0;
  // Blocks while the tier is behind with writing, unless it has been behind for longer than `patience`.
  virtual void wait_for_writes(Duration patience) = 0;
};

}  // namespace herdless::cache
