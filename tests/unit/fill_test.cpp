#include <gtest/gtest.h>

#include "cache/flight/lookup.hpp"
#include "support/samples.hpp"

namespace herdless::test {

// Stored pages take most of memory, and other clients' fills take all the room that fills may have.
class FillWithoutRoom : public testing::Test {
 protected:
  static constexpr size_t budget = size_t{64} << 20U;

  cache::Fill start_chunked_fill(const std::string& target) {
    cache::Hint hint;
    cache::Lookup lookup = cache::look_up(store, Sample(routes, target).request, hint, now, random);
    cache::Arrival arrival{answer_of(200, {}), std::nullopt, now, now, new_year};
    lookup.fill->queue();
    lookup.fill->begin();
    lookup.fill->take_head(arrival, random);
    return std::move(*lookup.fill);
  }
  void take_all_room() {
    crowd.resize(budget);
    ASSERT_TRUE(overdraft.try_resize(budget, cache::Need::whole));
  }
  void free_all_room() {
    crowd.resize(0);
    overdraft.resize(0);
  }

  policy::Routes routes = routes_of("ttl: 60");
  cache::Store store{cache_of(budget, budget / 2)};
  cache::Charge pages{store.memory(), budget / 4 * 3};
  cache::Reservation crowd{store.memory().transit(), "crowd", cache::Purpose::fill};
  cache::Reservation overdraft{store.memory().transit(), "other", cache::Purpose::fill};
  const std::string piece = std::string(20'000, 'x');
  Random random{1};
  Time now;
};

TEST_F(FillWithoutRoom, AllTheWaitsOfOneBodyShareOneDeadline) {
  cache::Fill fill = start_chunked_fill("/");
  now += 1min;
  // Room comes after 400 ms each time, so no single wait would ever time out.
  for (const Duration left : {1000ms, 600ms, 200ms}) {
    take_all_room();
    ASSERT_GT(fill.room_to_wait_for(piece.size()), 0U);
    EXPECT_EQ(fill.patience_for_room(now), left);
    now += 400ms;
    free_all_room();
    fill.append(piece, false, now, random);
    ASSERT_EQ(fill.step(), cache::Step::storing);
  }
  take_all_room();
  EXPECT_EQ(fill.patience_for_room(now), 0s);
  fill.append(piece, false, now, random);
  EXPECT_EQ(fill.step(), cache::Step::relaying);
  EXPECT_EQ(fill.flight().progress().cause.reason, policy::Reason::memory);
  EXPECT_EQ(fill.room_to_wait_for(piece.size()), 0U);
  EXPECT_EQ(start_chunked_fill("/next").patience_for_room(now), 1s);
}

}  // namespace herdless::test
