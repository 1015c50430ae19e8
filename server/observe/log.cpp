#include "observe/log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <ctime>
#include <map>
#include <mutex>

#include "http/text.hpp"
#include "observe/log_writer.hpp"
#include "policy/time.hpp"

namespace herdless::observe {
namespace {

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

void write_line(const LogState& state, std::string_view level, std::string_view message) {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> stamp{};
  const size_t size = std::strftime(stamp.data(), stamp.size(), "%FT%TZ", gmtime_r(&now, &parts));
  std::string line = concat(std::string_view(stamp.data(), size), ' ', level, ' ');
  for (const char c : message) line.push_back(static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? '?' : c);
  line.push_back('\n');
  if (state.sink) {
    state.sink(line);
  } else {
    std::fwrite(line.data(), 1, line.size(), stderr);
  }
}

void log_line(std::string_view level, std::string_view message) {
  LogState& state = log_state();
  const std::lock_guard lock(state.mutex);
  write_line(state, level, message);
}

}  // namespace

void log_info(std::string_view message) {
  log_line("info", message);
}
void log_error(std::string_view message) {
  log_line("error", message);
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
  write_line(
      state, "warning",
      recent.suppressed == 0 ? message : concat(message, " (and ", recent.suppressed, " more like it)"));
  recent = {now + 1s, 0};
}

void redirect_log(std::function<void(std::string_view)> sink) {
  LogState& state = log_state();
  const std::lock_guard lock(state.mutex);
  state.sink = std::move(sink);
  state.topics.clear();
}

BackgroundLog::BackgroundLog() : writer_(LogWriter::start(1, [](int) {})) {
  writer_->set_file(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
  redirect_log([writer = writer_](std::string_view line) {
    writer->add_line(0, [&](std::string& out) { out.append(line); });
    writer->hurry();
  });
}

BackgroundLog::~BackgroundLog() {
  writer_->stop();
  redirect_log(nullptr);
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
