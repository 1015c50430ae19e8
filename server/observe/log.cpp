#include "observe/log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <ctime>
#include <map>
#include <utility>

#include "http/text/text.hpp"
#include "observe/log_writer.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::observe {
namespace {

constexpr size_t most_waiting_message_bytes = size_t{256} << 10U;
constexpr size_t longest_message = 4096;

struct Topic {
  Time quiet_until;
  uint64_t suppressed = 0;
};

struct LogState {
  std::mutex mutex;  // guards all below
  std::function<void(std::string_view)> sink;
  std::map<std::string, Topic, std::less<>> topics;
};

LogState& log_state() {
  static LogState state;
  return state;
}

void write_message(std::string_view level, std::string_view message) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::string line(32, '\0');
  line.resize(std::strftime(line.data(), line.size(), "%FT%TZ ", gmtime_r(&now, &parts)));
  append(line, level, ' ', message.substr(0, longest_message));
  // Parts of a message come from clients, and must not start a new line.
  for (char& c : line) c = c != ' ' && http::is_space_or_control(c) ? '?' : c;
  line.push_back('\n');
  const std::lock_guard lock(log_state().mutex);
  if (log_state().sink) return log_state().sink(line);
  // This avoids stdio, because a write to a full pipe would hold its lock and block the exit.
  TEMP_FAILURE_RETRY(write(STDERR_FILENO, line.data(), line.size()));
}

}  // namespace

void log_info(std::string_view message) {
  write_message("info", message);
}

void log_warning(std::string_view message) {
  write_message("warning", message);
}

void log_error(std::string_view message) {
  write_message("error", message);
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
  const std::lock_guard lock(log_state().mutex);
  log_state().sink = std::move(sink);
  log_state().topics.clear();
}

BackgroundLog::BackgroundLog() : writer_(LogWriter::start(most_waiting_message_bytes, 0, [](int) {})) {
  writer_->set_file(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  redirect_log([this](std::string_view line) { writer_->add(line); });
}

BackgroundLog::~BackgroundLog() {
  redirect_log(nullptr);
  writer_->stop();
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
