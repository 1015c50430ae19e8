#include "tier/disk/index/shared_state.hpp"

namespace herdless::disk {

// A purge moves from the store's log to the pending purges, and from there to the index. This function reads
// the three in that order, so that it cannot miss a purge which moves meanwhile.
std::optional<policy::Freshness> SharedState::current_times(std::string_view key, const cache::Answer& answer,
                                                            const policy::Freshness& times,
                                                            Position position) const {
  const cache::Traits traits = answer.traits(key);
  const uint64_t taken = purges_taken;
  auto left = pending_purges.effect_on(position, traits, times.fetch_began()).applied_to(times);
  const std::optional<CopyInfo> info = index.find(CopyId::of(key, answer));
  if (!left || !info || info->position != position || info->is_outdated) return std::nullopt;
  if (info->softened_at != 0) left = cache::softly_purged(*left, timeline.time_of_second(info->softened_at));
  return store.purges().apply_since(taken, traits, *left);
}

}  // namespace herdless::disk
