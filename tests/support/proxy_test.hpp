#pragma once

#include <gmock/gmock.h>

#include <atomic>
#include <map>

#include "admin/json.hpp"
#include "app/service.hpp"
#include "support/temp_dir.hpp"
#include "support/test_origin.hpp"

namespace herdless::test {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::Pair;
using Tally = std::map<std::string, size_t>;

// The whole proxy in this process, on real sockets, in front of a gated origin. Lifetimes run on a clock
// that moves only when a test moves it.
class ProxyTest : public testing::Test {
 protected:
  ProxyTest();
  ~ProxyTest() override;

  // `route` is the inside of a flow mapping of defaults; jitter and XFetch are off unless it sets them.
  // `more` is further YAML, in which ORIGIN stands for the test origin's URL.
  void start(const std::string& route = "ttl: 60s", const std::string& more = "");
  // Through POST /reload.
  Message reload(const std::string& route, const std::string& more = "") const;
  std::string config_text(const std::string& route, const std::string& more) const;

  // With HERDLESS_TEST_HTTP2 set, what it sends goes as HTTP/2.
  Wire connect() const;
  Wire ask(const std::string& target, const Lines& headers = {}, const std::string& method = "GET") const;
  Message get(const std::string& target = "/", const Lines& headers = {}) const {
    return ask(target, headers).response();
  }
  Message raw(const std::string& bytes) const;
  Message admin(const std::string& bytes) const;
  Message admin_get(const std::string& path, Lines headers = {}) const;
  Message admin_post(const std::string& path, const std::string& json) const;

  // Sends the requests and returns once all of them are parked on a flight.
  std::vector<Wire> park(size_t count, const std::string& target = "/", const Lines& headers = {});
  static std::vector<Message> responses(std::vector<Wire>& clients);
  static Tally outcomes(const std::vector<Message>& answers);
  static Tally bodies(const std::vector<Message>& answers);

  void advance(Duration duration) { elapsed_ += duration.count(); }
  int64_t figure(std::string_view name) const;
  void await_figure(std::string_view name, int64_t value) const;
  void await_held(size_t renders) const;
  std::string log() const;

  // A test of what is particular to HTTP/1 clears it before it connects.
  bool uses_http2 = std::getenv("HERDLESS_TEST_HTTP2") != nullptr;
  TempDir dir;
  TestOrigin origin;
  app::Surroundings surroundings;
  std::unique_ptr<app::Service> service;

 private:
  std::atomic<int64_t> elapsed_{0};
  mutable std::mutex log_mutex_;
  std::string log_;
};

}  // namespace herdless::test
