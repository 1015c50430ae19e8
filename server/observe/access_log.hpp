#pragma once

#include <atomic>
#include <ctime>
#include <string>
#include <vector>

#include "http/message/head.hpp"
#include "observe/log_writer.hpp"
#include "policy/outcome.hpp"

namespace herdless::observe {

struct LogSettings {
  enum class Format { json, combined };
  std::string access;  // off, stdout or a file
  Format format{};

  bool operator==(const LogSettings&) const = default;
};

struct AccessRecord {
  const http::RequestHead& request;
  std::string_view client;
  std::string_view route;
  const policy::Report& report;
  int status;
  uint64_t bytes;
  Duration waited;    // until the head was ready to send
  Duration duration;  // until the last byte was sent
};

// Each worker calls write() with its own index. The other methods are called from one thread at a time.
class AccessLog {
 public:
  // Throws if the file cannot be opened.
  AccessLog(const LogSettings& settings, size_t workers) : AccessLog(workers) { reopen(settings); }
  AccessLog(const AccessLog&) = delete;
  AccessLog& operator=(const AccessLog&) = delete;
  ~AccessLog() { writer_->stop(); }

  // Reopens the file, for rotation or a reload. If it throws, the old file stays in use.
  void reopen(const LogSettings& settings);

  bool enabled() const { return enabled_.load(std::memory_order_relaxed); }
  void write(size_t worker, const AccessRecord& record);
  int64_t dropped_lines() const { return writer_->dropped_lines(); }

 private:
  // A worker's last time stamp, formatted once.
  struct alignas(64) Stamp {
    std::time_t second = 0;
    std::string text;
    bool is_json = false;
  };

  // The public constructor delegates to this one, so that the destructor stops the thread if that throws.
  explicit AccessLog(size_t workers);

  std::atomic<bool> enabled_{false};
  std::atomic<bool> json_{true};
  std::vector<Stamp> stamps_;
  std::shared_ptr<LogWriter> writer_;
};

}  // namespace herdless::observe
