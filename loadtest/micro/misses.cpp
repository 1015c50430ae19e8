// How misses in a full cache scale from one thread to two: the origin's queue, the fill and the eviction.
#include <benchmark/benchmark.h>

#include "net/loop.hpp"
#include "origin/admission/admission.hpp"
#include "visitor.hpp"

namespace herdless::micro {
namespace {

void misses(benchmark::State& state) {
  constexpr size_t size = 8192;
  static const config::Config& defaults = config::defaults();
  static cache::Store store(defaults.cache);
  static origin::Admission admission({std::vector<origin::Endpoint>(1), 64, 1000});
  static std::atomic<size_t> runs{0};
  net::BlockPool::of_this_thread().open();  // as a worker does
  Visitor visitor(store);
  size_t page = ++runs << 32U;
  while (store.totals().evictions == 0) visitor.visit(++page, size, 10ms);
  Time next_tick = net::now();
  while (state.KeepRunning()) {
    const Time now = net::now();
    if (state.thread_index() == 0 && now >= next_tick) admission.tick(now), next_tick = now + 250ms;
    origin::Admission::Ticket ticket(admission, {.lane = origin::Lane::fill, .waiters = 1}, now);
    ticket.report(origin::Health::Event::answered, now);
    if (ticket.state() != origin::Admission::State::admitted || visitor.visit(++page, size, 10ms))
      state.SkipWithError("no fill");
    ticket.release(now);
  }
  net::BlockPool::of_this_thread().close();
  state.SetItemsProcessed(state.iterations());
}

BENCHMARK(misses)->ThreadRange(1, 2)->UseRealTime()->MinTime(1);

}  // namespace
}  // namespace herdless::micro
