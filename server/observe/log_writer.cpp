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

std::shared_ptr<LogWriter> LogWriter::start(size_t workers, std::function<void(int)> on_error) {
  auto writer = std::make_shared<LogWriter>(workers, std::move(on_error));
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

void LogWriter::run() {
  std::string spare;
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    changed_.wait_for(lock, flush_interval, [&] { return stopping_; });
    const bool last = stopping_;
    for (Buffer& buffer : buffers_) {
      spare.clear();
      {
        const std::lock_guard buffer_lock(buffer.mutex);
        spare.swap(buffer.text);
      }
      if (const std::shared_ptr<const int> file = file_) {
        lock.unlock();
        write_out(*file, spare);
        lock.lock();
      }
    }
    stopped_ = last;
  }
  changed_.notify_all();
}

void LogWriter::write_out(int descriptor, std::string_view lines) {
  while (!lines.empty()) {
    const ssize_t written = ::write(descriptor, lines.data(), lines.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) {
      on_error_(errno);
      dropped_ += static_cast<uint64_t>(std::count(lines.begin(), lines.end(), '\n'));
      return;
    }
    lines.remove_prefix(static_cast<size_t>(written));
  }
}

}  // namespace herdless::observe
