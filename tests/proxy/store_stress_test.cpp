// Purges, eviction, sweeps and hits on several threads at once. It is here so that ThreadSanitizer runs it.
#include <gmock/gmock.h>

#include "cache/purge/purger.hpp"
#include "cache/store/evictor.hpp"
#include "cache/store/hot_entries.hpp"
#include "support/samples.hpp"
#include "support/wire.hpp"

namespace herdless::test {

class StoreStress : public testing::Test {
 protected:
  static constexpr size_t pages = 400;
  static constexpr size_t groups = 10;

  // Every other page has a spelling that is not the normal one.
  static std::string path_of(size_t page) {
    return concat("/g", page % groups, page % 2 == 0 ? "/p" : "/%70", page);
  }

  void visit(uint64_t seed) {
    Random random(seed);
    cache::HotEntries hot(store);
    for (int i = 0; i < 6000; ++i) {
      if (i % 32 == 0) purge_one(random);
      const size_t page = random.bits() % (i % 4 == 0 ? pages : 2);
      const Sample sample(routes, path_of(page));
      const uint64_t floor = purged_below[page];
      cache::Hint hint;
      if (const cache::Entry* entry = hot.find(sample.request, hint, now, random)) {
        expect_not_purged(*entry, floor);
        ++hot_hits;
        continue;
      }
      cache::Lookup lookup = cache::look_up(store, sample.request, hint, now, random);
      hot.consider(sample.request, lookup);
      if (lookup.action == cache::Lookup::Action::serve) expect_not_purged(*lookup.entry, floor);
      if (lookup.fill && lookup.fill->step() == cache::Step::consulting) render(*lookup.fill, page, random);
    }
  }

  void render(cache::Fill& fill, size_t page, Random& random) {
    fill.queue();
    fill.begin();
    const std::string body = concat(edits.load(), ' ',
                                    std::string(page < 2        ? 600
                                                : page % 5 == 4 ? 60'000
                                                                : 20'000,
                                                'x'));
    cache::Arrival arrival{answer_of(200, {concat("Cache-Tag: page-", page, ", group-", page % groups)}),
                           body.size(), now, now, new_year};
    fill.take_head(arrival, random);
    fill.append(body, true, now, random);
  }

  static void expect_not_purged(const cache::Entry& entry, uint64_t floor) {
    EXPECT_GE(std::stoull(entry.body().text()), floor);
  }

  void purge_one(Random& random) {
    using Scope = cache::Purge::Scope;
    const size_t page = random.bits() % (random.bits() % 8 == 0 ? 2 : pages);
    const std::array<cache::Purge, 4> orders{
        {{Scope::url, concat("http://site.test/g", page % groups, "/p", page)},
         {Scope::tag, concat("page-", page)},
         {Scope::tag, concat("group-", page % groups)},
         {Scope::prefix, concat("http://site.test/g", page % groups, '/')}}};
    cache::Purge order = orders.at(random.bits() % orders.size());
    order.soft = random.bits() % 4 == 0;
    const uint64_t edit = ++edits;
    purger.purge(order, now);
    if (!order.soft) purged_below[page] = edit;
    store.sweep(now);
  }

  const policy::Routes routes = routes_of("ttl: 1h, beta: 0");
  const Time now{};
  cache::Store store{cache_of(2'000'000, 100'000)};
  cache::Evictor evictor{store};
  cache::Purger purger{store, [](bool) {}};
  std::atomic<uint64_t> edits{0};
  std::atomic<size_t> hot_hits{0};
  std::array<std::atomic<uint64_t>, pages> purged_below{};
};

TEST_F(StoreStress, NoThreadSeesAPageFromBeforeAPurgeAndEveryByteComesBack) {
  std::vector<std::thread> threads;
  for (uint64_t seed = 1; seed <= 3; ++seed) threads.emplace_back([this, seed] { visit(seed); });
  for (std::thread& thread : threads) thread.join();
  EXPECT_GT(store.totals().evictions, 0U);
  EXPECT_GT(hot_hits, 0U);

  purger.purge({}, now);
  EXPECT_TRUE(eventually([&] { return store.memory().used() == 0; })) << store.memory().used();
  EXPECT_EQ(store.memory().pinned(), 0U);
}

}  // namespace herdless::test
