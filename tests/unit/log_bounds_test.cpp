#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include <deque>
#include <thread>

#include "observe/access_log.hpp"
#include "observe/tracer.hpp"
#include "support/temp_dir.hpp"

namespace herdless::observe {
namespace {

constexpr size_t many_workers = 64;

// A request that takes about 1,000 bytes of a log or a trace.
struct LoggedRequest {
  LoggedRequest() {
    routes.add({});
    head.fields.add("Host", "site.test");
    request = policy::classify(head, {}, routes);
  }

  void write_to(AccessLog& log, size_t lines_per_worker) const {
    for (size_t i = 0; i < many_workers * lines_per_worker; ++i)
      log.write(i % many_workers, {head, "192.0.2.1", "default", report, 200, 0, {}, {}});
  }

  http::RequestHead head{"GET", '/' + std::string(1000, 'a'), 11, {}};
  policy::Routes routes;
  policy::Request request;
  policy::Report report;
};

}  // namespace

TEST(LogBounds, AStalledAccessLogHoldsAFewMebibytesHoweverManyWorkersWrite) {
  const test::TempDir dir;
  ASSERT_EQ(mkfifo(dir.path("pipe").c_str(), 0600), 0);
  const int pipe = open(dir.path("pipe").c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  ASSERT_GT(fcntl(pipe, F_SETPIPE_SZ, 4096), 0);
  std::optional<AccessLog> log(std::in_place, LogSettings{dir.path("pipe")}, many_workers);
  LoggedRequest().write_to(*log, 150);
  EXPECT_LT(int64_t{many_workers} * 150 - static_cast<int64_t>(log->dropped_lines()), 5000);

  // The log is drained, so that its thread ends.
  fcntl(pipe, F_SETFL, 0);
  std::thread reader([pipe] {
    for (std::string text(65536, '\0'); read(pipe, text.data(), text.size()) > 0;) continue;
  });
  log.reset();
  reader.join();
  close(pipe);
}

TEST(LogBounds, EveryLineReachesTheFileWhileThereIsRoom) {
  const test::TempDir dir;
  std::optional<AccessLog> log(std::in_place, LogSettings{dir.path("log")}, many_workers);
  LoggedRequest().write_to(*log, 10);
  log.reset();
  EXPECT_EQ(std::ranges::count(dir.read("log"), '\n'), many_workers * 10);
}

TEST(LogBounds, TracesThatGrowAfterTheyBeganAreCutShort) {
  const LoggedRequest logged;
  Tracer tracer;
  Tracer::Listener listener(tracer, "*", [] {});
  std::deque<Trace> traces;
  while (traces.size() < 40) traces.emplace_back(tracer, logged.request, "request");
  for (Trace& trace : traces) trace.note(std::string(100'000, 'x'));
  traces.pop_back();
  EXPECT_THAT(std::string(listener.take()), testing::HasSubstr("(cut short"));

  traces.clear();
  const std::string unread(listener.take());
  EXPECT_LE(unread.size(), size_t{1} << 20U);
  EXPECT_NE(unread.find("more came too fast"), std::string::npos);
}

}  // namespace herdless::observe
