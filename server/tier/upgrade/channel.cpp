#include "tier/upgrade/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <utility>

#include "http/text/text.hpp"

namespace herdless::upgrade {
namespace {

// The kind, and the size of the text in this machine's byte order.
using FrameHead = std::array<char, 1 + sizeof(uint64_t)>;
// A purge may have to wait behind this many bytes of pages.
constexpr size_t most_queued = size_t{256} << 10U;

bool becomes_ready(int socket, short event) {
  pollfd ready{socket, event, 0};
  return TEMP_FAILURE_RETRY(poll(&ready, 1, Channel::patience / 1ms)) == 1;
}

bool send_whole(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && (errno != EAGAIN || !becomes_ready(socket, POLLOUT))) return false;
    bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
  }
  return true;
}

bool receive_whole(int socket, char* into, size_t size) {
  while (size > 0) {
    const ssize_t got = TEMP_FAILURE_RETRY(recv(socket, into, size, MSG_WAITALL));
    if (got <= 0) return false;
    into += got;
    size -= static_cast<size_t>(got);
  }
  return true;
}

}  // namespace

std::string text_of(Time time) {
  return concat(time.time_since_epoch() / 1ns);
}

Time take_time(std::string_view& text) {
  const std::string_view word = http::take_until(text, ' ');
  int64_t count = 0;
  std::from_chars(word.begin(), word.end(), count);
  return Time(std::chrono::nanoseconds(count));
}

Channel::~Channel() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_all();
  sender_.join();
  shutdown(socket_, SHUT_RDWR);
  if (receiver_.joinable()) receiver_.join();
  close(socket_);
}

std::optional<Message> Channel::receive_first() const {
  return becomes_ready(socket_, POLLIN) ? receive() : std::nullopt;
}

std::optional<Message> Channel::receive() const {
  FrameHead head;
  if (!receive_whole(socket_, head.data(), head.size())) return std::nullopt;
  uint64_t size = 0;
  std::memcpy(&size, &head[1], sizeof(size));
  Message message{
      static_cast<Kind>(head[0]), std::string(size, '\0'), {transit_, "upgrade", cache::Purpose::tier_read}};
  message.held.resize(size);
  if (!receive_whole(socket_, message.text.data(), size)) return std::nullopt;
  return message;
}

void Channel::listen(std::function<void(std::optional<Message>)> take) {
  receiver_ = std::thread([this, take = std::move(take)] {
    while (std::optional<Message> message = receive()) take(std::move(message));
    take(std::nullopt);
  });
}

void Channel::post(Kind kind, std::string text) {
  const std::lock_guard lock(mutex_);
  if (is_broken_) return;
  outbox_bytes_ += text.size();
  outbox_.push_back({kind, std::move(text), {transit_, "upgrade", cache::Purpose::tier_write}});
  outbox_.back().held.resize(outbox_.back().text.size());
  changed_.notify_all();
}

bool Channel::wait_for_room() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return outbox_bytes_ < most_queued || is_broken_; });
  return !is_broken_;
}

void Channel::send_all() {
  for (std::unique_lock lock(mutex_); !is_broken_; changed_.notify_all()) {
    changed_.wait(lock, [&] { return !outbox_.empty() || is_closing_; });
    if (outbox_.empty()) return;
    std::deque<Message> batch = std::exchange(outbox_, {});
    const size_t batch_bytes = outbox_bytes_;
    lock.unlock();
    bool is_sent = true;
    for (std::string bytes; is_sent && !batch.empty(); batch.pop_front()) {
      const std::string_view text = batch.front().text;
      const uint64_t size = text.size();
      append(bytes, static_cast<char>(batch.front().kind),
             std::string_view(reinterpret_cast<const char*>(&size), sizeof(size)));
      // Small messages leave together, and a large one is not copied.
      if (size < most_queued && batch.size() > 1) {
        bytes += text;
      } else {
        is_sent = send_whole(socket_, std::exchange(bytes, {})) && send_whole(socket_, text);
      }
    }
    if (!is_sent) shutdown(socket_, SHUT_RDWR);
    lock.lock();
    outbox_bytes_ -= batch_bytes;
    is_broken_ = !is_sent;
  }
}

}  // namespace herdless::upgrade
