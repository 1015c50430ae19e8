#include "observe/log.hpp"

#include <spdlog/async.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <map>

#include "http/text/text.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::observe {
namespace {

constexpr size_t max_waiting_lines = 1024;
constexpr Duration patience_with_the_last_lines = 2s;

class LineSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  explicit LineSink(std::function<void(std::string_view)> take)
      : base_sink(std::make_unique<spdlog::pattern_formatter>("%Y-%m-%dT%TZ %l %v",
                                                              spdlog::pattern_time_type::utc)),
        take_(std::move(take)) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    take_({line.data(), line.size()});
  }
  void flush_() override {}

  std::function<void(std::string_view)> take_;
};

// Not through stdio, whose lock a write to a full pipe would hold past the exit.
void write_to_stderr(std::string_view line) {
  TEMP_FAILURE_RETRY(write(STDERR_FILENO, line.data(), line.size()));
}

std::shared_ptr<spdlog::logger> logger_into(std::function<void(std::string_view)> take) {
  return std::make_shared<spdlog::logger>("", std::make_shared<LineSink>(std::move(take)));
}

struct Topic {
  Time quiet_until;
  uint64_t suppressed = 0;
};

struct LogState {
  // Parts of a message come from clients, and must not start a line of their own.
  void write(spdlog::level::level_enum level, std::string message) const {
    std::ranges::replace_if(
        message, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
    logger->log(level, spdlog::string_view_t(message));
  }

  std::mutex mutex;  // guards all below
  std::shared_ptr<spdlog::logger> logger = logger_into(write_to_stderr);
  std::map<std::string, Topic, std::less<>> topics;
};

LogState& log_state() {
  static LogState state;
  return state;
}

void use_logger(std::shared_ptr<spdlog::logger> logger) {
  const std::lock_guard lock(log_state().mutex);
  log_state().logger = std::move(logger);
  log_state().topics.clear();
}

}  // namespace

void log_info(std::string_view message) {
  const std::lock_guard lock(log_state().mutex);
  log_state().write(spdlog::level::info, std::string(message));
}

void log_warning(std::string_view message) {
  const std::lock_guard lock(log_state().mutex);
  log_state().write(spdlog::level::warn, std::string(message));
}

void log_error(std::string_view message) {
  const std::lock_guard lock(log_state().mutex);
  log_state().write(spdlog::level::err, std::string(message));
}

void log_warning(std::string_view topic, std::string_view message) {
  LogState& state = log_state();
  const std::lock_guard lock(state.mutex);
  Topic& recent = state.topics[std::string(topic)];
  const Time now = Time::clock::now();
  if (now < recent.quiet_until) {
    ++recent.suppressed;
    return;
  }
  state.write(
      spdlog::level::warn,
      concat(message, recent.suppressed == 0 ? "" : concat(" (and ", recent.suppressed, " more like it)")));
  recent = {now + 1s, 0};
}

void redirect_log(std::function<void(std::string_view)> sink) {
  use_logger(logger_into(sink ? std::move(sink) : write_to_stderr));
}

BackgroundLog::BackgroundLog() {
  // The logger outlives the thread, since ThreadSanitizer cannot see the library's own use of its count.
  struct Writer {
    std::shared_ptr<spdlog::logger> logger;
    std::shared_ptr<spdlog::details::thread_pool> pool;
  };
  const auto writer = std::make_shared<Writer>();
  writer->pool = std::make_shared<spdlog::details::thread_pool>(max_waiting_lines, 1);
  writer->logger =
      std::make_shared<spdlog::async_logger>("", std::make_shared<LineSink>(write_to_stderr), writer->pool,
                                             spdlog::async_overflow_policy::overrun_oldest);
  use_logger(writer->logger);
  thread_ = writer;
}

BackgroundLog::~BackgroundLog() {
  redirect_log(nullptr);
  // Ending the thread waits for its lines, and that must not hold up the exit.
  std::packaged_task<void()> ending([thread = std::move(thread_)]() mutable { thread.reset(); });
  const std::future<void> ended = ending.get_future();
  std::thread(std::move(ending)).detach();
  ended.wait_for(patience_with_the_last_lines);
}

void append_escaped(std::string& out, std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  size_t plain_from = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') continue;
    out.append(text.substr(plain_from, i - plain_from));
    plain_from = i + 1;
    if (byte == '"' || byte == '\\') {
      append(out, '\\', text[i]);
    } else {
      append(out, "\\u00", hex[byte >> 4U], hex[byte & 15U]);
    }
  }
  out.append(text.substr(plain_from));
}

}  // namespace herdless::observe
