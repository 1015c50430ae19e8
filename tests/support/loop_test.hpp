#pragma once

#include <gtest/gtest.h>

#include "net/loop.hpp"

namespace herdless::test {

class LoopTest : public testing::Test {
 protected:
  // Runs the loop on this thread until the coroutine has ended.
  void run(const std::function<Task<>()>& body) {
    loop.post([&] { loop.spawn(run_and_stop(body)); });
    loop.run();
  }

  net::Loop loop;

 private:
  Task<> run_and_stop(const std::function<Task<>()>& body) {
    try {
      co_await body();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    loop.stop();
  }
};

}  // namespace herdless::test
