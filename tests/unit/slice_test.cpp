#include "cache/flight/slice.hpp"

#include <gmock/gmock.h>

#include "cache/flight/lookup.hpp"
#include "support/purge.hpp"
#include "support/samples.hpp"

namespace herdless::test {
namespace {

class SliceFlights : public testing::Test {
 protected:
  using Action = cache::Lookup::Action;
  using Fit = cache::Download::Fit;

  cache::Lookup look(cache::SliceRange range, const std::string& agent = "player") {
    const Sample sample(routes, "/film", {"User-Agent: " + agent});
    cache::Hint hint;
    return cache::look_up_slice(
        store, cache::request_for_slice(sample.request, outline, range.first), range.first, hint, now, [&] {
          return std::make_shared<cache::Download>(store.memory(), sample.request, file, outline, range);
        });
  }
  void answer(cache::Fill& fill, int status, const Lines& lines, uint64_t length) {
    cache::Arrival arrival{answer_of(status, lines), length, now, now, new_year};
    fill.queue();
    fill.begin();
    fill.take_head(arrival, random);
  }
  void answer_range(cache::Fill& fill, uint64_t first, uint64_t last) {
    answer(fill, 206, {"ETag: \"a\"", concat("Content-Range: bytes ", first, '-', last, "/1050")},
           last + 1 - first);
  }
  // Gives the flight of the next slice.
  std::unique_ptr<cache::Fill> send_slice(cache::Fill& fill) {
    if (fill.step() == cache::Step::fetching) fill.open_slice(now);
    fill.append(std::string(outline.size_of(fill.flight().slice), 'x'), true, now, random);
    return fill.take_next_slice();
  }
  bool is_stored(uint64_t slice) { return !store.entries_of(outline.key_of(key, slice)).empty(); }

  policy::Routes routes = routes_of("ttl: 60");
  cache::Store store{cache_of(size_t{1} << 20U, 10)};
  Random random{1};
  Time now;
  const std::string key = Sample(routes, "/film").request.key;
  const cache::Outline outline{7, 1050, 100};
  const cache::Answer file{"HTTP/1.1 200 OK\r\nETag: \"a\"\r\nContent-Type: video/mp4\r\n", "", "", "film"};
};

TEST_F(SliceFlights, ClientsOfOneSliceShareOneRangeWhoseSlicesAreStoredInTurn) {
  cache::Lookup leader = look({9, 11});
  cache::Lookup waiter = look({9, 10});
  EXPECT_FALSE(waiter.fill);
  EXPECT_EQ(leader.fill->origin_request().target, "/film");
  EXPECT_EQ(leader.fill->origin_request().fields.value("Range"), "bytes=900-1049");
  answer_range(*leader.fill, 900, 1049);
  const auto next = send_slice(*leader.fill);
  EXPECT_EQ(waiter.reader->read().bytes.size, 100U);
  EXPECT_FALSE(look({10, 11}).fill);
  EXPECT_EQ(send_slice(*next), nullptr);
  EXPECT_EQ(look({10, 11}).entry->body().size, 50U);
  EXPECT_EQ(store.totals().flights, 0U);
}

TEST_F(SliceFlights, ASliceIsStoredInTheFormOfEarlierReleases) {
  cache::Lookup leader = look({3, 4});
  answer_range(*leader.fill, 300, 399);
  send_slice(*leader.fill);
  const std::vector<cache::EntryPtr> stored = store.entries_of("http://site.test/film\n7 3");
  ASSERT_EQ(stored.size(), 1U);
  const cache::Answer slice = stored.front()->answer();
  EXPECT_EQ(concat(slice.status, '|', slice.vary, '|', slice.values, '|', slice.tags), "206|||film");
  EXPECT_FALSE(stored.front()->freshness.is_worthless(now + 24h * 300));
}

TEST_F(SliceFlights, OnlyTheSameVersionAtTheRightPlaceIsTaken) {
  const std::string range = "Content-Range: bytes 300-499/1050";
  const std::vector<std::tuple<int, Lines, Fit>> cases{
      {206, {"ETag: \"b\"", range}, Fit::changed},
      {206, {"ETag: \"a\"", "Content-Range: bytes 300-499/1051"}, Fit::changed},
      {206, {"ETag: \"a\"", range, "Content-Encoding: gzip"}, Fit::changed},
      {404, {}, Fit::changed},
      {416, {}, Fit::changed},
      {206, {"ETag: \"a\"", range, "Cache-Control: private"}, Fit::unusable},
      {206, {"ETag: \"a\"", range, "Set-Cookie: session=1"}, Fit::unusable},
      {206, {"ETag: \"a\"", "Content-Range: bytes 200-399/1050"}, Fit::unusable},
      {206, {"ETag: \"a\"", "Content-Range: bytes 300-350/1050"}, Fit::unusable}};
  for (const auto& [status, lines, fit] : cases) {
    cache::Lookup leader = look({3, 5});
    answer(*leader.fill, status, lines, 200);
    EXPECT_EQ(leader.slice_flight->download->fit, fit) << testing::PrintToString(lines);
    EXPECT_EQ(leader.reader->progress().step, cache::Step::failed);
  }
  EXPECT_EQ(store.totals().entries, 0U);
}

TEST_F(SliceFlights, AShortenedRangeGivesOnlyItsWholeSlices) {
  cache::Lookup leader = look({3, 9});
  answer_range(*leader.fill, 300, 549);
  EXPECT_EQ(send_slice(*send_slice(*leader.fill)), nullptr);
  EXPECT_TRUE(is_stored(4));
  EXPECT_FALSE(is_stored(5));
}

TEST_F(SliceFlights, WithoutRangesOneDownloadOfTheWholeFileServesEverySeek) {
  const Sample sample(routes, "/film");
  cache::Lookup first = look({8, 9});
  cache::Lookup second = look({5, 6});
  answer(*first.fill, 200, {"ETag: \"a\""}, 1050);
  answer(*second.fill, 200, {"ETag: \"a\""}, 1050);
  EXPECT_EQ(second.fill->take_next_slice(), nullptr);
  auto fill = first.fill->take_next_slice();
  for (uint64_t slice = 0; fill; ++slice, fill = send_slice(*fill))
    EXPECT_EQ(cache::find_whole_download(store, sample.request, outline)->flight_towards(10)->slice, slice);
  EXPECT_EQ(store.totals().entries, 11U);
  EXPECT_EQ(store.totals().flights, 0U);
}

TEST_F(SliceFlights, AFailingSliceBacksOffAsAPageDoes) {
  for (int i = 0; i < policy::failures_before_refusing; ++i) {
    cache::Lookup leader = look({3, 4});
    answer(*leader.fill, 500, {}, 0);
  }
  EXPECT_EQ(look({3, 4}).action, Action::reject);
  now += 1min;
  EXPECT_TRUE(look({3, 4}).fill);
}

TEST_F(SliceFlights, ARefusalIsNeverStoredAndSaysNothingOfOtherClients) {
  for (int i = 0; i < 2; ++i) {
    cache::Lookup leader = look({3, 4}, "bot");
    answer(*leader.fill, 403, {"Cache-Control: max-age=60"}, 0);
  }
  EXPECT_EQ(look({3, 4}, "bot").action, Action::pass);
  EXPECT_TRUE(look({3, 4}).fill);
  EXPECT_EQ(store.totals().entries, 0U);
}

TEST_F(SliceFlights, AfterAPurgeTheDownloadGoesOnForItsReadersAndStoresNothing) {
  cache::Lookup leader = look({0, 3});
  answer_range(*leader.fill, 0, 299);
  auto fill = send_slice(*leader.fill);
  purge_at_once(store, {}, now);
  for (; fill; fill = send_slice(*fill)) {
    EXPECT_EQ(leader.slice_flight->download->flight_towards(2), fill->shared_flight());
  }
  EXPECT_EQ(store.totals().entries, 0U);
}

TEST(SliceSearch, FindsEveryHoleOfASmallFileAndTheMissingEndOfAnyInFewTests) {
  for (uint64_t hole = 5; hole <= 100; ++hole)
    EXPECT_EQ(cache::find_slice({5, 100}, [&](uint64_t slice) { return slice == hole; }), hole);
  for (const uint64_t hole : {0, 1, 12'345, 19'999, 20'000}) {
    size_t tests = 0;
    EXPECT_EQ(cache::find_slice({0, 20'000}, [&](uint64_t slice) { return ++tests, slice >= hole; }), hole);
    EXPECT_LE(tests, 140U);
  }
}

}  // namespace
}  // namespace herdless::test
