// What the store's eviction saves the origin against exact LRU, on seeded traces.

#include <cmath>
#include <cstdio>
#include <set>

#include "visitor.hpp"

namespace herdless::micro {
namespace {

constexpr size_t working_set = 20'000;
constexpr size_t requests = 1'000'000;
constexpr size_t requests_between_scans = 100'000;
constexpr size_t scan_length = working_set / 5;  // twice the cache
constexpr uint64_t seeds = 3;

struct Shape {
  const char* name;
  double zipf;
  bool mixed_sizes = false;
  size_t working_sets = 1;  // each replaces the one before, at once
};

struct Page {
  size_t size;
  double seconds;
};

struct Trace {
  std::vector<Page> pages;
  std::vector<size_t> visits;
  size_t capacity = 0;  // bytes, for bodies alone
};

struct Cost {
  double seconds = 0;
  double hits = 0;
  double visits = 0;

  void add(bool hit, const Page& page) {
    ++visits;
    hit ? ++hits : seconds += page.seconds;
  }
  double percent_hits() const { return 100 * hits / visits; }
  double percent_below(const Cost& other) const { return 100 * (1 - seconds / other.seconds); }
};

Trace make_trace(const Shape& shape, bool equal_times, uint64_t seed) {
  Random random(seed);
  const auto log_uniform = [&](double least, double most) {
    return least * std::pow(most / least, random.unit());
  };
  Trace trace;
  const auto add_page = [&] {
    trace.pages.push_back({static_cast<size_t>(shape.mixed_sizes ? log_uniform(1024, 65536) : 8192),
                           equal_times ? 0.1 : log_uniform(0.005, 3)});
    return trace.pages.size() - 1;
  };
  for (size_t page = 0; page < working_set * shape.working_sets; ++page) add_page();
  std::vector<double> cumulative(working_set);
  for (size_t rank = 0; rank < working_set; ++rank) {
    cumulative[rank] = (rank > 0 ? cumulative[rank - 1] : 0) + std::pow(rank + 1, -shape.zipf);
    trace.capacity += trace.pages[rank].size;
  }
  trace.capacity /= 10;
  for (size_t request = 0; request < requests; ++request) {
    const auto rank =
        std::lower_bound(cumulative.begin(), cumulative.end(), random.unit() * cumulative.back());
    trace.visits.push_back(request * shape.working_sets / requests * working_set +
                           static_cast<size_t>(rank - cumulative.begin()));
    if (request % requests_between_scans != requests_between_scans / 2) continue;
    for (size_t step = 0; step < scan_length; ++step) trace.visits.push_back(add_page());
  }
  return trace;
}

// It pays for keys, heads and indexes out of the same bytes in which the models keep only bodies.
void run_store(const Trace& trace, Cost& cost) {
  cache::Store store(cache_of(trace.capacity));
  Visitor visitor(store);
  for (const size_t number : trace.visits) {
    const Page& page = trace.pages[number];
    cost.add(visitor.visit(number, page.size, scaled(1s, page.seconds)), page);
  }
}

// An exact cache that evicts the lowest priority. `priority` takes the page, its count of visits, the
// priority of the last victim, and the time.
template <typename Priority>
void run_model(const Trace& trace, Cost& cost, const Priority& priority) {
  std::set<std::pair<double, size_t>> held;
  std::vector<double> priorities(trace.pages.size());
  std::vector<double> counts(trace.pages.size());
  size_t used = 0;
  double floor = 0;
  for (const size_t number : trace.visits) {
    const Page& page = trace.pages[number];
    const bool hit = held.erase({priorities[number], number}) > 0;
    cost.add(hit, page);
    counts[number] = hit ? counts[number] + 1 : 1;
    for (used += hit ? 0 : page.size; used > trace.capacity; held.erase(held.begin())) {
      floor = held.begin()->first;
      used -= trace.pages[held.begin()->second].size;
    }
    priorities[number] = priority(page, counts[number], floor, cost.visits);
    held.emplace(priorities[number], number);
  }
}

struct Comparison {
  Cost store;
  Cost lru;
  Cost gdsf;
};

Comparison compare(const Shape& shape, bool equal_times) {
  Comparison costs;
  for (uint64_t seed = 1; seed <= seeds; ++seed) {
    const Trace trace = make_trace(shape, equal_times, seed);
    run_store(trace, costs.store);
    run_model(trace, costs.lru, [](const Page&, double, double, double time) { return time; });
    run_model(trace, costs.gdsf, [](const Page& page, double count, double floor, double) {
      return floor + count * page.seconds / static_cast<double>(page.size);
    });
  }
  return costs;
}

bool report(const Shape& shape) {
  const Comparison mixed = compare(shape, false);
  const Comparison equal = compare(shape, true);
  const bool met = mixed.store.percent_below(mixed.lru) >= 30 && equal.store.hits >= equal.lru.hits;
  std::printf("| %-32s | %6.1f%% | %9.1f%% | %12.1f%% | %8.1f%% | %-6s |\n", shape.name,
              mixed.store.percent_below(mixed.lru), mixed.gdsf.percent_below(mixed.lru),
              equal.store.percent_hits(), equal.lru.percent_hits(), met ? "met" : "MISSED");
  std::fflush(stdout);
  return met;
}

}  // namespace
}  // namespace herdless::micro

int main() {
  std::puts(
      "Render-seconds saved against LRU (target: 30%), and hit ratios with equal render times (target: "
      "LRU's)\n");
  std::printf(
      "| %-32s | Saved   | GDSF saves | Our hit ratio | LRU's     | Target |\n|---|---|---|---|---|---|\n",
      "Trace");
  bool met = true;
  for (const herdless::micro::Shape& shape :
       std::initializer_list<herdless::micro::Shape>{{"Zipf 0.7", 0.7},
                                                     {"Zipf 0.9", 0.9},
                                                     {"Zipf 1.1", 1.1},
                                                     {"Zipf 0.9, pages of 1 to 64 KiB", 0.9, true},
                                                     {"Zipf 0.9, a new working set", 0.9, false, 2}}) {
    met &= herdless::micro::report(shape);
  }
  return met ? 0 : 1;
}
