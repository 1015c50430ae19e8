#include "tier/upgrade/channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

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

Message Channel::receive_first() const {
  return becomes_ready(socket_, POLLIN) ? receive() : Message();
}

Message Channel::receive() const {
  FrameHead head;
  if (!receive_whole(socket_, head.data(), head.size())) return {};
  uint64_t size = 0;
  std::memcpy(&size, &head[1], sizeof(size));
  Message message{
      static_cast<Kind>(head[0]), std::string(size, '\0'), {transit_, "upgrade", cache::Purpose::tier_read}};
  message.held.resize(size);
  if (!receive_whole(socket_, message.text.data(), size)) return {};
  return message;
}

void Channel::listen(std::function<void(const Message&)> take) {
  receiver_ = std::thread([this, take = std::move(take)] {
    for (bool is_open = true; is_open;) {
      const Message message = receive();
      is_open = message.kind != Kind::gone;
      take(message);
    }
  });
}

void Channel::post(Kind kind, std::string_view text, std::string_view more) {
  const uint64_t size = text.size() + more.size();
  const std::lock_guard lock(mutex_);
  if (is_broken_) return;
  append(outbox_, static_cast<char>(kind),
         std::string_view(reinterpret_cast<const char*>(&size), sizeof(size)), text, more);
  unsent_.resize(unsent_.bytes() + sizeof(FrameHead) + size);
  changed_.notify_all();
}

bool Channel::wait_for_room() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return unsent_.bytes() < most_queued || is_broken_; });
  return !is_broken_;
}

void Channel::send_all() {
  for (std::unique_lock lock(mutex_); !is_broken_; changed_.notify_all()) {
    changed_.wait(lock, [&] { return !outbox_.empty() || is_closing_; });
    if (outbox_.empty()) return;
    const std::string batch = std::exchange(outbox_, {});
    lock.unlock();
    const bool is_sent = send_whole(socket_, batch);
    if (!is_sent) shutdown(socket_, SHUT_RDWR);
    lock.lock();
    unsent_.resize(unsent_.bytes() - batch.size());
    is_broken_ = !is_sent;
  }
}

}  // namespace herdless::upgrade
