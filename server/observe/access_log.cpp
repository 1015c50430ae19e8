#include "observe/access_log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "observe/log.hpp"

namespace herdless::observe {
namespace {

constexpr size_t max_buffered = size_t{4} << 20U;  // for each worker
constexpr Duration flush_interval = 50ms;

void append_thousandths(std::string& out, int64_t value) {
  append(out, value / 100 % 10, value / 10 % 10, value % 10);
}

void append_milliseconds(std::string& out, Duration duration) {
  const int64_t micros = std::max<int64_t>(duration / 1us, 0);
  append(out, micros / 1000, '.');
  append_thousandths(out, micros);
}

void append_member(std::string& out, std::string_view name, std::string_view text) {
  append(out, ",\"", name, "\":\"");
  append_escaped(out, text);
  out.push_back('"');
}

void append_json(std::string& out, const AccessRecord& record, std::string_view stamp, int64_t millis) {
  append(out, R"({"time":")", stamp, '.');
  append_thousandths(out, millis);
  out.append("Z\"");
  append_member(out, "id", record.request.fields.value("X-Request-Id"));
  append_member(out, "client", record.client);
  append_member(out, "method", record.request.method);
  append_member(out, "host", record.request.fields.value("Host"));
  append_member(out, "target", record.request.target);
  append(out, ",\"status\":", record.status, ",\"bytes\":", record.bytes);
  append_member(out, "route", record.route);
  append_member(out, "outcome", name_of(record.report.outcome));
  const policy::Cause& cause = record.report.cause;
  if (cause) append_member(out, "reason", name_of(cause.reason));
  if (!cause.culprit.empty()) append_member(out, "culprit", cause.culprit);
  out.append(",\"waited_ms\":");
  append_milliseconds(out, record.waited);
  out.append(",\"duration_ms\":");
  append_milliseconds(out, record.duration);
  out.append("}\n");
}

void append_quoted(std::string& out, std::string_view text) {
  out.append(" \"");
  append_escaped(out, text.empty() ? "-" : text);
  out.push_back('"');
}

void append_combined(std::string& out, const AccessRecord& record, std::string_view stamp) {
  const http::RequestHead& request = record.request;
  append(out, record.client, " - - [", stamp, "] \"");
  append_escaped(out, request.method);
  out.push_back(' ');
  append_escaped(out, request.target);
  append(out, " HTTP/1.", request.version % 10, "\" ", record.status, ' ', record.bytes);
  append_quoted(out, request.fields.value("Referer"));
  append_quoted(out, request.fields.value("User-Agent"));
  const policy::Cause& cause = record.report.cause;
  append(out, ' ', name_of(record.report.outcome), ' ', cause ? name_of(cause.reason) : "-");
  append_quoted(out, cause.culprit);
  out.push_back(' ');
  append_milliseconds(out, record.waited);
  append_quoted(out, request.fields.value("X-Request-Id"));
  out.push_back('\n');
}

}  // namespace

AccessLog::AccessLog(const LogSettings& settings, size_t workers) : buffers_(workers) {
  reopen(settings);
  writer_ = std::thread([this] { run(); });
}

void AccessLog::reopen(const LogSettings& settings) {
  int opened = -1;
  if (settings.access != "off") {
    opened = settings.access == "stdout"
                 ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                 : open(settings.access.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
    if (opened < 0)
      throw std::system_error(errno, std::generic_category(), "log.access: cannot open " + settings.access);
  }
  const std::lock_guard lock(file_mutex_);
  if (descriptor_ >= 0) close(descriptor_);
  descriptor_ = opened;
  settings_ = settings;
  json_ = settings.format == LogSettings::Format::json;
  enabled_ = opened >= 0;
}

void AccessLog::try_reopen() {
  try {
    reopen(LogSettings(settings_));
  } catch (const std::system_error& error) {
    log_error(error.what());
  }
}

AccessLog::~AccessLog() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_.notify_one();
  writer_.join();
  if (descriptor_ >= 0) close(descriptor_);
}

void AccessLog::write(size_t worker, const AccessRecord& record) {
  Buffer& buffer = buffers_[worker];
  const bool json = json_.load(std::memory_order_relaxed);
  const int64_t millis = std::chrono::system_clock::now().time_since_epoch() / 1ms;
  if (buffer.second != millis / 1000 || buffer.stamp_is_json != json) {
    buffer.stamp_is_json = json;
    buffer.second = millis / 1000;
    std::tm parts{};
    buffer.stamp.resize(32);
    buffer.stamp.resize(std::strftime(buffer.stamp.data(), buffer.stamp.size(),
                                      json ? "%FT%T" : "%d/%b/%Y:%T +0000",
                                      gmtime_r(&buffer.second, &parts)));
  }
  const std::lock_guard lock(buffer.mutex);
  if (buffer.text.size() > max_buffered) {
    ++dropped_;
  } else if (json) {
    append_json(buffer.text, record, buffer.stamp, millis);
  } else {
    append_combined(buffer.text, record, buffer.stamp);
  }
}

void AccessLog::run() {
  std::string spare;
  for (bool last = false; !last;) {
    {
      std::unique_lock lock(mutex_);
      last = stop_.wait_for(lock, flush_interval, [&] { return stopping_; });
    }
    flush(spare);
  }
}

void AccessLog::flush(std::string& spare) {
  for (Buffer& buffer : buffers_) {
    spare.clear();
    {
      const std::lock_guard lock(buffer.mutex);
      spare.swap(buffer.text);
    }
    const std::lock_guard lock(file_mutex_);
    for (std::string_view rest = spare; !rest.empty() && descriptor_ >= 0;) {
      const ssize_t written = ::write(descriptor_, rest.data(), rest.size());
      if (written < 0 && errno == EINTR) continue;
      if (written < 0) {
        log_warning("log.access", "cannot write the access log: " + std::generic_category().message(errno));
        dropped_ += static_cast<uint64_t>(std::count(rest.begin(), rest.end(), '\n'));
        break;
      }
      rest.remove_prefix(static_cast<size_t>(written));
    }
  }
}

}  // namespace herdless::observe
