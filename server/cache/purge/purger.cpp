#include "cache/purge/purger.hpp"

#include <deque>

namespace herdless::cache {

uint64_t Purger::purge(Purge order, Time now, Done done) {
  auto sweep = std::make_shared<Sweep>(store_, std::move(order), now);
  const uint64_t number = sweep->number();
  logged_(true);
  if (sweep->is_broad() || !sweep->step()) {
    finish(std::move(sweep), std::move(done));
  } else if (done) {
    done(sweep->entries());
  }
  return number;
}

uint64_t Purger::purge_each(const std::vector<Purge>& orders, Time now, Done done) {
  const auto sweeps = std::make_shared<std::deque<Sweep>>();
  for (const Purge& order : orders) sweeps->emplace_back(store_, order, now);
  if (sweeps->empty()) return 0;
  const uint64_t last = sweeps->back().number();
  logged_(true);
  enqueue([sweeps, done = std::move(done), entries = size_t{0}]() mutable {
    if (!sweeps->front().step()) return false;
    entries += sweeps->front().entries();
    sweeps->pop_front();
    if (sweeps->empty() && done) done(entries);
    return sweeps->empty();
  });
  return last;
}

void Purger::finish_foreign(std::shared_ptr<Sweep> sweep, Done done) {
  logged_(false);
  finish(std::move(sweep), std::move(done));
}

void Purger::finish(std::shared_ptr<Sweep> sweep, Done done) {
  enqueue([sweep = std::move(sweep), done = std::move(done)] {
    const bool is_done = sweep->step();
    if (is_done && done) done(sweep->entries());
    return is_done;
  });
}

void Purger::drop_changed(std::shared_ptr<const policy::Routes> routes, Done done) {
  enqueue([this, routes = std::move(routes), done = std::move(done), shard = size_t{0},
           count = size_t{0}]() mutable {
    count += cache::drop_changed(store_, shard, *routes);
    if (++shard == Store::shard_count) done(count);
    return shard == Store::shard_count;
  });
}

void Purger::enqueue(Job job) {
  thread_.add([this, job = std::move(job)]() mutable {
    if (!job()) enqueue(std::move(job));
  });
}

}  // namespace herdless::cache
