#include "cache/purge/purger.hpp"

#include "policy/request/key.hpp"

namespace herdless::cache {

uint64_t Purger::purge_each(std::vector<Purge> orders, Time now, Done done) {
  if (orders.empty()) return 0;
  std::list<Sweep> sweeps;
  for (Purge& order : orders) sweeps.emplace_back(store_, std::move(order), now);
  const uint64_t last = sweeps.back().number();
  logged_(true);
  // Every write makes a small purge, so one batch of that is done here.
  if (sweeps.size() > 1 || sweeps.front().is_broad() || !sweeps.front().step()) {
    finish(std::move(sweeps), std::move(done));
  } else if (done) {
    done(sweeps.front().entries());
  }
  return last;
}

void Purger::finish_foreign(std::list<Sweep> sweeps, Done done) {
  logged_(false);
  finish(std::move(sweeps), std::move(done));
}

void Purger::finish(std::list<Sweep> sweeps, Done done) {
  enqueue([left = std::make_shared<std::list<Sweep>>(std::move(sweeps)), done = std::move(done),
           entries = size_t{0}]() mutable {
    if (!left->front().step()) return false;
    entries += left->front().entries();
    left->pop_front();
    if (left->empty() && done) done(entries);
    return left->empty();
  });
}

void Purger::drop_changed(std::shared_ptr<const policy::Routes> routes, Done done) {
  enqueue([this, routes = std::move(routes), done = std::move(done), shard = size_t{0},
           count = size_t{0}]() mutable {
    store_.for_each_in_shard(shard, [&](Store::PageLock& locked) {
      const policy::Route& route = policy::route_of_key(*routes, locked.page()->key());
      locked.edit().replace_entries([&](const EntryPtr& entry) -> EntryPtr {
        if (entry->answer().rules != route.rules) return ++count, nullptr;
        const policy::Freshness times = policy::capped(entry->freshness, route);
        return times == entry->freshness ? entry : entry->renewed(entry->answer(), times, entry->shared_id);
      });
    });
    if (++shard == Store::shard_count) done(count);
    return shard == Store::shard_count;
  });
}

void Purger::enqueue(std::function<bool()> job) {
  thread_.add([this, job = std::move(job)]() mutable {
    if (!job()) enqueue(std::move(job));
  });
}

}  // namespace herdless::cache
