#include "observe/log_writer.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

#include "policy/lifetime/time.hpp"

namespace herdless::observe {
namespace {

constexpr Duration flush_interval = 50ms;
constexpr Duration timeout_at_exit = 2s;

}  // namespace

std::shared_ptr<LogWriter> LogWriter::start(size_t most_bytes, size_t workers,
                                            std::function<void(int)> on_error) {
  auto writer = std::make_shared<LogWriter>(most_bytes, workers, std::move(on_error));
  std::thread([writer] { writer->run(); }).detach();
  return writer;
}

void LogWriter::stop() {
  std::unique_lock lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, timeout_at_exit, [&] { return stopped_; });
  file_.reset();
}

void LogWriter::set_file(int descriptor) {
  const auto close_file = [](const int* owned) {
    close(*owned);
    delete owned;
  };
  const std::lock_guard lock(mutex_);
  file_ = descriptor < 0 ? nullptr : std::shared_ptr<const int>(new int(descriptor), close_file);
}

void LogWriter::add(std::string_view lines) {
  if (lines.empty()) return;
  const std::lock_guard lock(mutex_);
  if (queue_.size() + lines.size() > most_bytes_) return void(dropped_ += std::ranges::count(lines, '\n'));
  queue_.reserve(most_bytes_);
  queue_.append(lines);
  changed_.notify_all();
}

void LogWriter::move_to_queue(std::string& batch) {
  add(batch);
  batch.clear();
  // A very long line must not leave its worker with a large buffer.
  if (batch.capacity() > 4 * batch_size_) batch.shrink_to_fit();
}

void LogWriter::run() {
  std::unique_lock lock(mutex_);
  for (std::string lines; !stopped_; lines.clear()) {
    changed_.wait_for(lock, flush_interval, [&] { return stopping_ || !queue_.empty(); });
    const bool is_last = stopping_;
    lock.unlock();
    for (Buffer& buffer : buffers_) {
      const std::lock_guard buffer_lock(buffer.mutex);
      move_to_queue(buffer.text);
    }
    lock.lock();
    lines.swap(queue_);
    const std::shared_ptr<const int> file = file_;
    lock.unlock();
    if (file) write_out(*file, lines);
    lock.lock();
    stopped_ = is_last;
  }
  changed_.notify_all();
}

void LogWriter::write_out(int descriptor, std::string_view lines) {
  while (!lines.empty()) {
    const ssize_t written = ::write(descriptor, lines.data(), lines.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) {
      on_error_(errno);
      dropped_ += std::ranges::count(lines, '\n');
      return;
    }
    lines.remove_prefix(static_cast<size_t>(written));
  }
}

}  // namespace herdless::observe
