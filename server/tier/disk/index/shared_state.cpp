#include "tier/disk/index/shared_state.hpp"

namespace herdless::disk {
namespace {

// The first limit is for each request, and the second for all of them after a start. Past either, the page
// comes from the origin.
constexpr Duration index_timeout = 800ms;
constexpr Duration longest_opening = 10s;

}  // namespace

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

bool SharedState::is_in_memory(std::string_view key, CopyId id) const {
  const auto is_it = [&](const cache::EntryPtr& entry) { return CopyId::of(key, entry->answer()) == id; };
  return std::ranges::any_of(store.entries_of(key), is_it);
}

void SharedState::discard(CopyId id) {
  // The copy may not be loaded yet, so the writer marks it before it opens the tier.
  if (state == State::opening && queue.has_room()) queue.remove(id);
  if (index.outdate(id, true)) queue.remove(id);
}

void SharedState::set_state(State next) {
  const std::lock_guard lock(mutex_);
  state = next;
  if (next == State::opening) return;
  for (const auto& wake : std::exchange(awaiting_index_, {})) wake();
}

Task<> SharedState::await_index(net::Loop& loop, Duration timeout) {
  const Time now = net::now();
  if (!is_importing) timeout = std::min(timeout, index_timeout);
  const Time deadline = std::min(now + timeout, std::min(now, opening_since.load()) + longest_opening);
  net::Event opened(loop);
  {
    const std::lock_guard lock(mutex_);
    if (state != State::opening || deadline <= now) co_return;
    awaiting_index_.push_back(opened.notifier());
  }
  co_await opened.wait(deadline);
}

}  // namespace herdless::disk
