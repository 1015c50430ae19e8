#include "observe/log.hpp"

#include <spdlog/async.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>
#include <utility>

#include <future>
#include <map>

#include "http/text/text.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::observe {
namespace {

constexpr size_t max_waiting_lines = 1024;
constexpr size_t longest_message = 4096;
constexpr Duration flush_timeout = 2s;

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

// This avoids stdio, because a write to a full pipe would hold its lock and block the exit.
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

void write_message(spdlog::level::level_enum level, std::string_view message) {
  std::string line(message.substr(0, longest_message));
  // Parts of a message come from clients, and must not start a new line.
  for (char& c : line) c = c != ' ' && http::is_space_or_control(c) ? '?' : c;
  const std::lock_guard lock(log_state().mutex);
  log_state().logger->log(level, spdlog::string_view_t(line));
}

}  // namespace

void log_info(std::string_view message) {
  write_message(spdlog::level::info, message);
}

void log_warning(std::string_view message) {
  write_message(spdlog::level::warn, message);
}

void log_error(std::string_view message) {
  write_message(spdlog::level::err, message);
}

void log_warning(std::string_view topic, std::string_view message) {
  std::unique_lock lock(log_state().mutex);
  Topic& recent = log_state().topics[std::string(topic)];
  const Time now = Time::clock::now();
  if (now < recent.quiet_until) return void(++recent.suppressed);
  const uint64_t suppressed = std::exchange(recent, {now + 1s, 0}).suppressed;
  lock.unlock();
  log_warning(concat(message, suppressed == 0 ? "" : concat(" (and ", suppressed, " more like it)")));
}

void redirect_log(std::function<void(std::string_view)> sink) {
  use_logger(logger_into(sink ? std::move(sink) : write_to_stderr));
}

BackgroundLog::BackgroundLog() {
  // The logger outlives the thread, since ThreadSanitizer cannot see the library's own use of its reference
  // count.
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
  // Stopping the thread waits until its lines are written, which must not delay the exit for long.
  std::packaged_task<void()> ending([thread = std::move(thread_)]() mutable { thread.reset(); });
  const std::future<void> ended = ending.get_future();
  std::thread(std::move(ending)).detach();
  ended.wait_for(flush_timeout);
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
