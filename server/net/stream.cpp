#include "net/stream.hpp"

#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <cerrno>

namespace herdless::net {
namespace {

Fault last_fault() {
  return errno == EAGAIN || errno == EINTR ? Fault::again : Fault::reset;
}

Stream::Read read_of(ssize_t size) {
  if (size > 0) return {static_cast<size_t>(size)};
  return {0, size == 0 ? Fault::closed : last_fault()};
}

ssize_t send_some(int socket, const Outgoing& data) {
  if (data.size() == data.before.size())
    return send(socket, data.before.data(), data.before.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (data.body.in_file() && data.body.size > 0) {
    if (!data.before.empty())
      return send(socket, data.before.data(), data.before.size(), MSG_NOSIGNAL | MSG_DONTWAIT | MSG_MORE);
    auto offset = static_cast<off_t>(data.body.file_offset);
    return sendfile(socket, data.body.file, &offset, data.body.size);
  }
  std::array<iovec, 3> parts{{{const_cast<char*>(data.before.data()), data.before.size()},
                              {const_cast<char*>(data.body.data), data.body.size},
                              {const_cast<char*>(data.after.data()), data.after.size()}}};
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  return sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

}  // namespace

void Outgoing::remove_prefix(size_t count) {
  const size_t of_before = std::min(count, before.size());
  const size_t of_body = std::min(count - of_before, body.size);
  before.remove_prefix(of_before);
  body.remove_prefix(of_body);
  after.remove_prefix(count - of_before - of_body);
}

Stream::Read Stream::receive(std::span<char> into) {
  const ssize_t size = recv(descriptor(), into.data(), into.size(), MSG_DONTWAIT);
  const Read read = read_of(size);
  note_read(read.fault == Fault::again            ? Left::nothing
            : size > 0 && read.size < into.size() ? Left::no_bytes
                                                  : Left::unknown);
  has_met_end_ = size == 0;
  return read;
}

Stream::Read Stream::try_peek(std::span<char> into) const {
  return read_of(recv(descriptor(), into.data(), into.size(), MSG_DONTWAIT | MSG_PEEK));
}

Fault Stream::try_write(Outgoing& data) {
  if (tls_) return try_write_tls(data);
  if (data.body.in_file()) never_block();
  while (data.size() > 0) {
    const ssize_t sent = send_some(descriptor(), data);
    if (sent <= 0) return sent == 0 ? Fault::reset : last_fault();
    data.remove_prefix(static_cast<size_t>(sent));
  }
  return Fault::none;
}

Task<Fault> Stream::write(Outgoing data, Duration timeout) {
  Fault fault = try_write(data);
  while (fault == Fault::again) {
    const size_t unsent = data.size();
    const Wake wake = co_await writable(now() + timeout);
    if (wake == Wake::cancelled) co_return Fault::cancelled;
    // The kernel reports room only once a third of its buffer is free, so a timeout alone proves no stall.
    fault = try_write(data);
    if (wake == Wake::timeout && data.size() == unsent) co_return Fault::send_timeout;
  }
  co_return fault;
}

void Stream::finish_writing() {
  end_tls();
  shutdown(descriptor(), SHUT_WR);
}

Task<> Stream::close_gently(Duration longest) {
  constexpr Duration silence = 2s;
  cancel_reads(false);
  holds_input_ = false;
  finish_writing();
  const Time deadline = now() + longest;
  for (Fault fault = Fault::none; (fault == Fault::none || fault == Fault::again) && now() < deadline;) {
    const Wake wake = co_await readable(now() + silence);
    if (wake != Wake::ready) break;
    thread_local std::array<char, 16384> unwanted;
    fault = receive(unwanted).fault;
  }
}

void Stream::shut_down() {
  shutdown(descriptor(), SHUT_RDWR);
}

void Stream::reset_on_close() {
  const linger at_once{1, 0};
  setsockopt(descriptor(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

}  // namespace herdless::net
