#include "cache/store/hot_entries.hpp"

namespace herdless::cache {

const Entry* HotEntries::find(const policy::Request& request, Hint& hint, Time now, Random& random) {
  const size_t hash = hash_of(request.key);
  const HotEntry& place = places_[hash % place_count];
  if (!place.entry || place.key != request.key) return nullptr;
  // The purges are read first, since a sweep changes the version before it ends.
  if (store_.purges().newest_unswept() > place.seen.purges || place.seen.version != store_.version_of(hash))
    return nullptr;
  const Entry& entry = *place.entry;
  return is_plain_hit(entry.answer(), entry.freshness, request, hint, now, random, entry.pace()) ? &entry
                                                                                                 : nullptr;
}

void HotEntries::consider(const policy::Request& request, const Lookup& lookup) {
  if (!lookup.hot || lookup.report.outcome != policy::Outcome::hit || lookup.entry->answer().is_outline)
    return;
  const size_t hash = hash_of(request.key);
  HotEntry& place = places_[hash % place_count];
  // A page must be asked for twice in a row. Otherwise evenly spread traffic would replace entries all the
  // time.
  if (std::exchange(place.last_asked, hash) != hash) return;
  // What is held here cannot be evicted, so all of it together is a small part of the budget.
  const size_t budget = part::hot_entries(store_.memory().limit());
  const size_t bytes = lookup.entry->footprint();
  const size_t held = held_ - (place.entry ? place.entry->footprint() : 0) + bytes;
  if (bytes > budget / 4 || held > budget) return;
  held_ = held;
  place.seen = *lookup.hot;
  place.key = request.key;
  place.entry = lookup.entry;
}

void HotEntries::clear() {
  for (HotEntry& place : places_) place.entry.reset();
  held_ = 0;
}

}  // namespace herdless::cache
