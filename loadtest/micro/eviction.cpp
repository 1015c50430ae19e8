// What the store's eviction saves the origin against exact LRU, on seeded traces or on recorded ones.

#include <cmath>
#include <cstdio>
#include <fstream>
#include <unordered_map>

#include "models.hpp"
#include "visitor.hpp"

namespace herdless::micro {
namespace {

constexpr size_t working_set = 20'000;
constexpr size_t requests = 1'000'000;
constexpr size_t requests_between_scans = 100'000;
constexpr size_t scan_length = working_set / 5;  // twice the cache
constexpr uint64_t seeds = 3;
constexpr size_t recorded_page_size = 30 << 10U;

struct Shape {
  const char* name;
  double zipf;
  bool mixed_sizes = false;
  size_t working_sets = 1;  // each replaces the one before, at once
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
    run_lru(trace, costs.lru);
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

bool report_seeded() {
  std::puts(
      "Render-seconds saved against LRU (target: 30%), and hit ratios with equal render times (target: "
      "LRU's)\n");
  std::printf(
      "| %-32s | Saved   | GDSF saves | Our hit ratio | LRU's     | Target |\n|---|---|---|---|---|---|\n",
      "Trace");
  bool met = true;
  for (const Shape& shape : std::initializer_list<Shape>{{"Zipf 0.7", 0.7},
                                                         {"Zipf 0.9", 0.9},
                                                         {"Zipf 1.1", 1.1},
                                                         {"Zipf 0.9, pages of 1 to 64 KiB", 0.9, true},
                                                         {"Zipf 0.9, a new working set", 0.9, false, 2}}) {
    met &= report(shape);
  }
  return met;
}

// A key of four bytes for each request, as in cache2k's traces. They have neither sizes nor render times.
Trace read_trace(const char* path) {
  Trace trace;
  std::unordered_map<std::string, size_t> numbers;
  std::ifstream file(path, std::ios::binary);
  for (std::string key(4, '\0'); file.read(key.data(), 4);)
    trace.visits.push_back(numbers.try_emplace(key, numbers.size()).first->second);
  trace.pages.assign(numbers.size(), {recorded_page_size, 0.1});
  return trace;
}

bool report_recorded(const char* path) {
  Trace trace = read_trace(path);
  if (trace.visits.empty()) return std::fprintf(stderr, "cannot read a trace from %s\n", path), false;
  std::printf(
      "%s: %zu requests for %zu pages\n\n| Room, in pages | Our hit ratio | LRU's | S3-FIFO's "
      "|\n|---|---|---|---|\n",
      path, trace.visits.size(), trace.pages.size());
  bool met = true;
  for (const size_t room : {300, 1200, 3000}) {
    trace.capacity = room * recorded_page_size;
    Cost ours;
    Cost lru;
    Cost s3_fifo;
    run_store(trace, ours);
    run_lru(trace, lru);
    S3Fifo model(trace.pages.size(), room);
    for (const size_t number : trace.visits) s3_fifo.add(model.visit(number), trace.pages[number]);
    std::printf("| %zu | %.1f%% | %.1f%% | %.1f%% |\n", room, ours.percent_hits(), lru.percent_hits(),
                s3_fifo.percent_hits());
    met &= ours.hits >= lru.hits;
  }
  return met;
}

}  // namespace
}  // namespace herdless::micro

int main(int argc, char** argv) {
  bool met = argc > 1 || herdless::micro::report_seeded();
  for (int i = 1; i < argc; ++i) met &= herdless::micro::report_recorded(argv[i]);
  return met ? 0 : 1;
}
