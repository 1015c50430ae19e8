#include "tier/disk/index/shelf.hpp"

namespace herdless::disk {

// A purge moves from the store's log to the lingering ones, and then to the spots. So that none slips through
// meanwhile, they are looked at in that order.
std::optional<policy::Freshness> Shelf::current_times(std::string_view key, const cache::Answer& answer,
                                                      policy::Freshness times, Place place) const {
  const cache::Traits traits = answer.traits(key);
  const uint64_t met = purges_met;
  const Lingering::Effect effect = lingering.effect_on(place, traits, times.fetch_began());
  const std::optional<Spot> spot = directory.find(Name::of(key, answer));
  if (effect.removes || !spot || spot->place != place || spot->is_outdated) return std::nullopt;
  if (spot->softened_at != 0) times = cache::softly_purged(times, timeline.time_of_second(spot->softened_at));
  if (effect.id != 0) times = cache::softly_purged(times, effect.softened_at);
  return store.purges().apply_since(met, traits, times);
}

}  // namespace herdless::disk
