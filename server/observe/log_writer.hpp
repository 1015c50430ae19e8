#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace herdless::observe {

// Writes a log's lines on a thread of its own. Nothing waits for that thread, so a slow disk or a full pipe
// loses lines, but never delays a request, a reload or the exit. It is thread-safe.
//
// Up to `most_bytes` wait in a queue, and as many are being written. The workers' buffers take another
// `most_bytes` / 2 in all, however many workers there are.
class LogWriter {
 public:
  // The thread shares ownership of the writer, so that it can be abandoned in a write that never returns.
  // `on_error` gets errno.
  static std::shared_ptr<LogWriter> start(size_t most_bytes, size_t workers,
                                          std::function<void(int)> on_error);
  LogWriter(size_t most_bytes, size_t workers, std::function<void(int)> on_error)
      : most_bytes_(most_bytes), buffers_(workers), on_error_(std::move(on_error)) {}
  // Waits a short while for the remaining lines to be written.
  void stop();

  // Takes over the descriptor. With -1, lines go nowhere.
  void set_file(int descriptor);

  // Queues the lines, or drops them if they do not fit.
  void add(std::string_view lines);

  // A worker collects a batch of lines in its own buffer, so that it seldom needs the queue's lock.
  // `append_line` takes the string to append to.
  template <typename Append>
  void add_from(size_t worker, const Append& append_line) {
    Buffer& buffer = buffers_[worker];
    const std::lock_guard lock(buffer.mutex);
    append_line(buffer.text);
    if (buffer.text.size() >= batch_size_) move_to_queue(buffer.text);
  }

  int64_t dropped_lines() const { return dropped_.load(); }

 private:
  struct alignas(64) Buffer {
    std::mutex mutex;  // guards `text`, and is taken before the queue's lock
    std::string text;
  };

  void move_to_queue(std::string& batch);
  void run();
  void write_out(int descriptor, std::string_view lines);

  const size_t most_bytes_;
  std::vector<Buffer> buffers_;
  const size_t batch_size_ = most_bytes_ / 8 / (buffers_.size() + 1);
  std::function<void(int)> on_error_;
  std::atomic<int64_t> dropped_{0};
  std::mutex mutex_;  // guards all below
  std::string queue_;
  std::shared_ptr<const int> file_;
  bool stopping_ = false;
  bool stopped_ = false;
  std::condition_variable changed_;
};

}  // namespace herdless::observe
