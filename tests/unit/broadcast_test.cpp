#include "cache/flight/broadcast.hpp"

#include <gmock/gmock.h>

namespace herdless::test {

class Broadcasting : public testing::Test {
 protected:
  using Step = cache::Step;
  using Pace = cache::Broadcast::Pace;
  using State = cache::Broadcast::Piece::State;

  void open(Step next) {
    flight->move_to(Step::fetching);
    flight->open(next, nullptr, std::nullopt, {});
  }
  void publish(size_t size) { flight->publish(cache::Body::copy_of(memory, std::string(size, 'x')), false); }

  cache::Memory memory{SIZE_MAX};
  std::shared_ptr<cache::Broadcast> flight = std::make_shared<cache::Broadcast>();
};

TEST_F(Broadcasting, FiftyThousandReadersCostOneMessageForEachThreadSentOutsideTheLock) {
  std::vector<std::function<void()>> messages;
  const cache::Post post = [&](std::function<void()> work) {
    EXPECT_EQ(flight->progress().step, Step::storing);  // which takes the lock
    messages.push_back(std::move(work));
  };
  const std::array threads{post, post};
  size_t woken = 0;
  std::list<cache::Reader> readers;
  for (size_t i = 0; i < 50'000; ++i)
    readers.emplace_back(flight).on_change(threads.at(i % 2), [&] { ++woken; });

  open(Step::storing);
  publish(10);
  ASSERT_EQ(messages.size(), 2U);
  EXPECT_EQ(woken, 0U);
  readers.pop_back();
  for (const auto& message : std::exchange(messages, {})) message();
  EXPECT_EQ(woken, 49'999U);
  publish(20);
  EXPECT_EQ(messages.size(), 2U);
}

TEST_F(Broadcasting, ALoneReaderCostsAMessageOnlyFromAnotherThread) {
  std::vector<std::function<void()>> messages;
  const cache::Post post = [&](std::function<void()> work) { messages.push_back(std::move(work)); };
  size_t woken = 0;
  cache::Reader reader(flight);
  reader.on_change(post, [&] { ++woken; });

  open(Step::storing);
  EXPECT_EQ(woken, 1U);
  EXPECT_EQ(messages.size(), 0U);
  std::thread([&] { publish(10); }).join();
  EXPECT_EQ(woken, 1U);
  ASSERT_EQ(messages.size(), 1U);
  messages.front()();
  EXPECT_EQ(woken, 2U);
}

TEST_F(Broadcasting, ARelayDropsOnlyItsLaggardsAndFreesWhatTheRestHavePassed) {
  std::optional<cache::Reader> quick(std::in_place, flight);
  cache::Reader slow(flight);
  open(Step::relaying);
  publish(300'000);
  EXPECT_EQ(flight->pace(false), Pace::blocked);
  while (quick->read().state == State::more) {
  }
  EXPECT_EQ(flight->pace(false), Pace::held_up);

  flight->drop_laggards();
  EXPECT_EQ(memory.used(), 0U);
  EXPECT_EQ(flight->pace(false), Pace::go);
  slow.skip_to(300'000);
  EXPECT_EQ(slow.read().state, State::broken);
  quick.reset();
  EXPECT_EQ(flight->pace(false), Pace::abandoned);
}

}  // namespace herdless::test
