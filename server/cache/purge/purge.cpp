#include "cache/purge/purge.hpp"

#include "http/tags.hpp"
#include "policy/key.hpp"

namespace herdless::cache {
namespace {

constexpr size_t max_pending_tags = 1000;

// A flight with no head has no tags yet, so it notes the purged one, and checks when its head comes.
bool outdates(const Purge& order, Flight& flight) {
  if (order.covers(flight.request.key, flight.tags)) return true;
  if (order.scope != Purge::Scope::tag || flight.is_public) return false;
  flight.purged_tags.push_back(order.text);
  return flight.purged_tags.size() > max_pending_tags;
}

size_t purge_page(Store::Slot& slot, const Purge& order, Time now) {
  const Page& page = *slot.page();
  const auto covered = [&](const EntryPtr& entry) {
    return entry->freshness.fetch_began() < order.spare_from &&
           order.covers(page.key(), entry->answer().tags);
  };
  const auto count =
      static_cast<size_t>(std::count_if(page.entries().begin(), page.entries().end(), covered));
  const bool whole_page = order.covers(page.key(), {});
  if (count == 0 && !whole_page && page.flight_count() == 0) return 0;

  Page& edited = slot.edit();
  edited.detach_flights_if([&](Flight& flight) { return outdates(order, flight); });
  if (whole_page && !order.soft && count == page.entries().size()) edited.drop_all_but_flights();
  edited.replace_entries([&](const EntryPtr& entry) -> EntryPtr {
    if (!covered(entry)) return entry;
    if (!order.soft) return nullptr;
    return entry->renewed(entry->answer(), softly_purged(entry->freshness, now));
  });
  return count;
}

}  // namespace

bool Purge::covers(std::string_view key, std::string_view tags) const {
  switch (scope) {
    case Scope::url: return key == text;
    case Scope::prefix: return key.starts_with(text);
    case Scope::tag: return http::has_tag(tags, text);
    case Scope::all: break;
  }
  return true;
}

size_t purge(Store& store, const Purge& order, Time now) {
  if (order.scope == Purge::Scope::url) {
    Store::Slot slot(store, order.text);
    slot.count_removal();
    return slot.page() != nullptr ? purge_page(slot, order, now) : 0;
  }
  size_t count = 0;
  for (size_t shard = 0; shard < Store::shard_count; ++shard) {
    store.count_removal(shard);
    store.for_each_in_shard(shard, [&](Store::Slot& slot) { count += purge_page(slot, order, now); });
  }
  return count;
}

size_t drop_changed(Store& store, const policy::Routes& routes) {
  size_t count = 0;
  for (size_t shard = 0; shard < Store::shard_count; ++shard) {
    store.for_each_in_shard(shard, [&](Store::Slot& slot) {
      const uint64_t rules = policy::route_of_key(routes, slot.page()->key()).rules;
      slot.edit().replace_entries(
          [&](const EntryPtr& entry) { return entry->answer().rules == rules ? entry : (++count, nullptr); });
    });
  }
  return count;
}

}  // namespace herdless::cache
