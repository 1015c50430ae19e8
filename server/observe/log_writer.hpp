#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace herdless::observe {

// Workers only append to their own buffers, which hold 4 MiB each. One thread writes them out, and nothing
// waits for that thread. So a slow disk loses lines, but never delays a request, a reload or the exit. It is
// thread-safe.
class LogWriter {
 public:
  // The thread shares ownership of the writer, so that it can be abandoned in a write that never returns.
  // `on_error` gets errno.
  static std::shared_ptr<LogWriter> start(size_t workers, std::function<void(int)> on_error);
  LogWriter(size_t workers, std::function<void(int)> on_error)
      : buffers_(workers), on_error_(std::move(on_error)) {}
  // Waits a short while for what is buffered to be written.
  void stop();

  // Takes over the descriptor. With -1, lines go nowhere.
  void set_file(int descriptor);

  // `append_line` takes the string to append to.
  template <typename Append>
  void add_line(size_t worker, const Append& append_line) {
    Buffer& buffer = buffers_[worker];
    const std::lock_guard lock(buffer.mutex);
    buffer.text.size() > max_buffered ? void(++dropped_) : append_line(buffer.text);
  }

  uint64_t dropped_lines() const { return dropped_.load(); }

 private:
  static constexpr size_t max_buffered = size_t{4} << 20U;  // for each worker
  struct alignas(64) Buffer {
    std::mutex mutex;  // guards `text`
    std::string text;
  };

  void run();
  void write_out(int descriptor, std::string_view lines);

  std::vector<Buffer> buffers_;
  std::function<void(int)> on_error_;
  std::atomic<uint64_t> dropped_{0};
  std::mutex mutex_;  // guards all below
  std::shared_ptr<const int> file_;

  bool stopping_ = false;
  bool stopped_ = false;
  std::condition_variable changed_;
};

}  // namespace herdless::observe
