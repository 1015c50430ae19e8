#pragma once

#include <atomic>
#include <condition_variable>
#include <ctime>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "http/head.hpp"
#include "policy/outcome.hpp"

namespace herdless::observe {

struct LogSettings {
  enum class Format { json, combined };
  std::string access = "stdout";  // off, stdout or a file
  Format format = Format::json;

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

// Workers only append to their own buffers. One thread writes them out, so a slow disk costs lines and
// never requests.
class AccessLog {
 public:
  // Throws if the file cannot be opened.
  AccessLog(const LogSettings& settings, size_t workers);
  AccessLog(const AccessLog&) = delete;
  AccessLog& operator=(const AccessLog&) = delete;
  ~AccessLog();

  // Opens the file anew, for rotation or a reload. If that throws, the old one stays.
  void reopen(const LogSettings& settings);
  void try_reopen();

  bool enabled() const { return enabled_.load(std::memory_order_relaxed); }
  void write(size_t worker, const AccessRecord& record);
  uint64_t dropped_lines() const { return dropped_.load(); }

 private:
  struct alignas(64) Buffer {
    std::mutex mutex;  // guards `text`
    std::string text;
    std::time_t second = 0;  // the worker's last time stamp, formatted once
    std::string stamp;
    bool stamp_is_json = false;
  };

  void run();
  void flush(std::string& spare);

  std::atomic<bool> enabled_{false};
  std::atomic<bool> json_{true};
  std::mutex file_mutex_;  // guards the next two
  LogSettings settings_;
  int descriptor_ = -1;
  std::vector<Buffer> buffers_;
  std::atomic<uint64_t> dropped_{0};
  std::mutex mutex_;  // guards `stopping_`
  std::condition_variable stop_;
  bool stopping_ = false;
  std::thread writer_;
};

}  // namespace herdless::observe
