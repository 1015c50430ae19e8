#pragma once

#include "cache/flight/lookup.hpp"

namespace herdless::cache {

// One thread's own references to the entries that it serves most. A hit on one of them takes no lock and
// changes no count, so it writes to nothing that another thread uses.
class HotEntries {
 public:
  explicit HotEntries(Store& store) : store_(store) {}

  // Returns the entry if look_up() would give a plain hit on it. It is valid until the next call.
  const Entry* find(const policy::Request& request, Hint& hint, Time now, Random& random);
  // Call this with the result of look_up() after find() has returned null.
  void consider(const policy::Request& request, const Lookup& lookup);
  // Call it now and then: an entry that has left the store is not freed while it is here.
  void clear();

 private:
  static constexpr size_t place_count = 64;
  struct HotEntry {
    size_t last_asked = 0;  // a hash
    Lookup::Seen seen;
    std::string key;
    EntryPtr entry;
  };

  Store& store_;
  std::array<HotEntry, place_count> places_;
  size_t held_ = 0;  // bytes
};

}  // namespace herdless::cache
