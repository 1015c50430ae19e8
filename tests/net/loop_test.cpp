#include <gmock/gmock.h>

#include <thread>

#include "net/mailbox.hpp"
#include "net/task_group.hpp"
#include "observe/log.hpp"
#include "support/loop_test.hpp"

namespace herdless::test {
namespace {

using net::Wake;

Task<> note_wake(net::Event& event, Time deadline, std::vector<Wake>& wakes) {
  const Wake wake = co_await event.wait(deadline);
  wakes.push_back(wake);
}

Task<> fail_after(net::Event& event) {
  co_await event.wait(net::never);
  throw std::runtime_error("on purpose");
}

}  // namespace

TEST_F(LoopTest, AWaitEndsByNotificationOrDeadline) {
  run([&]() -> Task<> {
    net::Event event(loop);
    std::vector<Wake> wakes;
    co_await note_wake(event, net::now() + 1ms, wakes);
    const std::jthread other(event.notifier());
    co_await note_wake(event, net::never, wakes);
    EXPECT_THAT(wakes, testing::ElementsAre(Wake::timeout, Wake::ready));
  });
}

TEST_F(LoopTest, NotificationsThatComeFirstAreKeptAsOne) {
  run([&]() -> Task<> {
    net::Event event(loop);
    std::vector<Wake> wakes;
    event.notifier()();
    event.notifier()();
    co_await net::sleep_for(loop, 0s);
    for (int i = 0; i < 2; ++i) co_await note_wake(event, net::now() + 1ms, wakes);
    EXPECT_THAT(wakes, testing::ElementsAre(Wake::ready, Wake::timeout));
  });
}

TEST_F(LoopTest, ATimerThatWasSetForAnEarlierWaitDoesNotEndALaterOne) {
  run([&]() -> Task<> {
    net::Event event(loop);
    event.notifier()();
    co_await event.wait(net::now() + 5ms);
    const Time deadline = net::now() + 20ms;
    co_await event.wait(deadline);
    EXPECT_GE(net::now(), deadline);
  });
}

TEST_F(LoopTest, StoppingCancelsEveryWaitNowAndLater) {
  std::vector<Wake> wakes;
  run([&]() -> Task<> {
    net::Event event(loop);
    loop.stop();
    for (int i = 0; i < 2; ++i) co_await note_wake(event, net::never, wakes);
  });
  EXPECT_THAT(wakes, testing::ElementsAre(Wake::cancelled, Wake::cancelled));
}

TEST_F(LoopTest, AnExceptionEndsOnlyItsTask) {
  std::string log;
  observe::redirect_log([&](std::string_view line) { log += line; });
  run([&]() -> Task<> {
    net::Event event(loop);
    loop.spawn(fail_after(event));
    event.notifier()();
    const bool running = co_await net::sleep_for(loop, 1ms);
    EXPECT_TRUE(running);
  });
  observe::redirect_log(nullptr);
  EXPECT_THAT(log, testing::HasSubstr("internal error: on purpose"));
}

TEST(Notifier, ItIsHarmlessOnceItsLoopHasGone) {
  std::function<void()> notify;
  std::function<void(int)> send;
  std::function<void(std::function<void()>)> post;
  {
    net::Loop loop;
    notify = net::Event(loop).notifier();
    send = net::Mailbox<int>(loop).sender();
    post = loop.poster();
  }
  notify();
  send(1);
  const auto work = std::make_shared<int>();
  post([work] { ADD_FAILURE(); });
  EXPECT_EQ(work.use_count(), 1);
}

TEST_F(LoopTest, JoiningAGroupWaitsForAllOfItAndThenGivesItsFirstException) {
  run([&]() -> Task<> {
    net::Event failing(loop);
    net::Event slow(loop);
    std::vector<Wake> wakes;
    net::TaskGroup group;
    group.spawn(fail_after(failing));
    group.spawn(note_wake(slow, net::now() + 5ms, wakes));
    failing.notifier()();
    std::string thrown;
    try {
      co_await group.join();
    } catch (const std::runtime_error& error) {
      thrown = error.what();
    }
    EXPECT_EQ(thrown, "on purpose");
    EXPECT_EQ(wakes.size(), 1U);
    co_await group.join();
  });
}

TEST_F(LoopTest, AGroupIsJoinedAlsoOnALoopThatIsStopping) {
  std::vector<Wake> wakes;
  run([&]() -> Task<> {
    net::Event event(loop);
    net::TaskGroup group;
    group.spawn(note_wake(event, net::never, wakes));
    loop.stop();
    co_await group.join();
    wakes.push_back(Wake::ready);
  });
  EXPECT_THAT(wakes, testing::ElementsAre(Wake::cancelled, Wake::ready));
}

}  // namespace herdless::test
