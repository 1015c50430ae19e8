// How hits in the store scale from one thread to two.

#include <benchmark/benchmark.h>

#include "cache/store/hot_entries.hpp"
#include "visitor.hpp"

namespace herdless::micro {
namespace {

constexpr size_t many_keys = 100'000;

cache::Store& filled_store() {
  static cache::Store store(cache_of(size_t{1} << 30U));
  static const bool is_filled = [] {
    Visitor visitor(store);
    // Each often enough to count as popular, as it would be after a few seconds of this load.
    for (size_t visit = 0; visit < 70 * many_keys; ++visit) visitor.visit(visit % many_keys, 1024, 10ms);
    return true;
  }();
  static_cast<void>(is_filled);
  return store;
}

// As proxy::serve() does it, or with every lookup under its shard's lock.
void hits(benchmark::State& state, size_t keys, bool with_hot_entries) {
  cache::Store& store = filled_store();
  Visitor visitor(store);
  Random random(static_cast<uint64_t>(state.thread_index()));
  cache::HotEntries hot_entries(store);
  std::vector<std::string> all_keys(keys);
  for (size_t page = 0; page < keys; ++page) all_keys[page] = visitor.request_for(page).key;
  policy::Request request = visitor.request_for(0);
  while (state.KeepRunning()) {
    request.key = all_keys[random.bits() % keys];
    cache::Hint hint;
    if (with_hot_entries && hot_entries.find(request, hint, visitor.now, random) != nullptr) continue;
    const cache::Lookup lookup = cache::look_up(store, request, hint, visitor.now, random);
    if (lookup.action != cache::Lookup::Action::serve) state.SkipWithError("a miss");
    if (with_hot_entries) hot_entries.consider(request, lookup);
  }
  state.SetItemsProcessed(state.iterations());
}

BENCHMARK_CAPTURE(hits, one_key, 1, true)->ThreadRange(1, 2)->UseRealTime();
BENCHMARK_CAPTURE(hits, one_key_under_the_lock, 1, false)->ThreadRange(1, 2)->UseRealTime();
BENCHMARK_CAPTURE(hits, many_keys, many_keys, true)->ThreadRange(1, 2)->UseRealTime();

}  // namespace
}  // namespace herdless::micro
