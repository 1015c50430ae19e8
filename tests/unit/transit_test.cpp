#include "cache/budget/transit.hpp"

#include <gtest/gtest.h>

#include <condition_variable>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "cache/budget/memory.hpp"

namespace herdless::cache {
namespace {

struct TransitShare : testing::Test {
  static constexpr size_t share = size_t{8} << 20U;
  static constexpr size_t step = size_t{4} << 10U;

  TransitShare() { transit.set_limit(share); }

  Reservation take_all(const std::string& client, Purpose purpose) {
    Reservation held(transit, client, purpose);
    while (held.try_resize(held.bytes() + step)) continue;
    return held;
  }

  Transit transit;
};

TEST_F(TransitShare, AGreedyClientLeavesRoomForANewcomer) {
  const Reservation greedy = take_all("a", Purpose::upload);
  EXPECT_GT(greedy.bytes(), share / 3);
  EXPECT_LT(greedy.bytes(), share / 2);
  EXPECT_FALSE(Reservation(transit, "a", Purpose::upload).try_resize(share / 16));
  EXPECT_TRUE(Reservation(transit, "b", Purpose::upload).try_resize(share / 8));
  EXPECT_TRUE(Reservation(transit, "a", Purpose::response).try_resize(share / 8));
}

TEST_F(TransitShare, ManyClientsWithOnePurposeLeaveRoomForAnotherPurpose) {
  std::vector<Reservation> crowd(100);
  for (size_t i = 0; i < crowd.size(); ++i) crowd[i] = take_all(std::to_string(i), Purpose::upload);
  EXPECT_LE(transit.used(), share / 4 * 3);
  EXPECT_TRUE(Reservation(transit, "new", Purpose::fill).try_resize(share / 16));
  crowd.clear();
  EXPECT_EQ(transit.used(), 0U);
}

TEST_F(TransitShare, TheAllowanceIsAlwaysGrantedAndShrinkingAlwaysSucceeds) {
  Reservation held = take_all("a", Purpose::response);
  transit.set_limit(0);
  EXPECT_TRUE(held.try_resize(held.bytes() - step));
  EXPECT_TRUE(Reservation(transit, "a", Purpose::response).try_resize(Transit::allowance));
  EXPECT_FALSE(Reservation(transit, "a", Purpose::response).try_resize(Transit::allowance + 1));
  EXPECT_FALSE(Reservation(transit, "disk", Purpose::tier_write).try_resize(1));
}

TEST_F(TransitShare, OneItemAtATimeMayBeLargerThanTheShare) {
  Reservation first(transit, "a", Purpose::assembly);
  Reservation second(transit, "b", Purpose::assembly);
  EXPECT_FALSE(first.try_resize(2 * share));
  EXPECT_TRUE(first.try_resize(2 * share, Need::whole));
  EXPECT_TRUE(first.try_resize(3 * share, Need::whole));
  EXPECT_TRUE(second.try_resize(share / 4));
  EXPECT_FALSE(second.try_resize(2 * share, Need::whole));
  EXPECT_TRUE(Reservation(transit, "b", Purpose::fill).try_resize(2 * share, Need::whole));

  int notified = 0;
  RoomWaiter waiter(second, 2 * share, Need::whole, [&] { ++notified; });
  EXPECT_EQ(notified, 0);
  first.resize(0);
  EXPECT_EQ(notified, 1);
  EXPECT_TRUE(waiter.try_resize());
}

TEST_F(TransitShare, AFillNeedsNoRoomInItWhileHalfOfMemoryIsFree) {
  Memory memory(4 * share);
  Reservation fill(memory.transit(), "a", Purpose::fill);
  EXPECT_TRUE(fill.try_resize(share));
  EXPECT_EQ(memory.transit().used(), 0U);
  EXPECT_FALSE(Reservation(memory.transit(), "a", Purpose::upload).try_resize(share));
  const Charge pages(memory, share + 1);
  EXPECT_FALSE(fill.try_resize(share));
}

TEST_F(TransitShare, AWaiterThatLeavesPassesItsTurnOn) {
  Reservation greedy = take_all("a", Purpose::upload);
  Reservation first(transit, "a", Purpose::upload);
  Reservation second(transit, "a", Purpose::upload);
  std::string notified;
  std::optional<RoomWaiter> leaver(std::in_place, first, share / 8, Need::piece, [&] { notified += '1'; });
  const RoomWaiter stayer(second, share / 8, Need::piece, [&] { notified += '2'; });
  greedy.resize(0);
  EXPECT_EQ(notified, "1");
  leaver.reset();
  EXPECT_EQ(notified, "12");
}

TEST_F(TransitShare, HoldersThatAllWaitToGrowAllFinish) {
  const auto grow = [&] {
    for (int round = 0; round < 50; ++round) {
      Reservation held(transit, "a", Purpose::assembly);
      for (size_t bytes = share / 8; bytes <= share; bytes += share / 8) {
        if (held.try_resize(bytes, Need::whole)) continue;
        std::mutex mutex;
        std::condition_variable changed;
        bool is_notified = false;
        RoomWaiter waiter(held, bytes, Need::whole, [&] {
          const std::lock_guard lock(mutex);
          is_notified = true;
          changed.notify_one();
        });
        while (!waiter.try_resize()) {
          std::unique_lock lock(mutex);
          changed.wait(lock, [&] { return std::exchange(is_notified, false); });
        }
      }
    }
  };
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) thread = std::thread(grow);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(transit.used(), 0U);
}

}  // namespace
}  // namespace herdless::cache
