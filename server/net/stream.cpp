#include "net/stream.hpp"

#include <netinet/tcp.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include <cerrno>

namespace herdless::net {
namespace {

Fault last_fault() {
  return errno == EAGAIN || errno == EINTR ? Fault::again : Fault::reset;
}

ssize_t send_some(int socket, const Outgoing& data) {
  if (data.size() == data.before.size())
    return send(socket, data.before.data(), data.before.size(), MSG_NOSIGNAL);
  if (data.body.in_file() && data.body.size > 0) {
    if (!data.before.empty())
      return send(socket, data.before.data(), data.before.size(), MSG_NOSIGNAL | MSG_MORE);
    auto offset = static_cast<off_t>(data.body.file_offset);
    return sendfile(socket, data.body.file, &offset, data.body.size);
  }
  std::array<iovec, 3> parts{{{const_cast<char*>(data.before.data()), data.before.size()},
                              {const_cast<char*>(data.body.data), data.body.size},
                              {const_cast<char*>(data.after.data()), data.after.size()}}};
  msghdr message{};
  message.msg_iov = parts.data();
  message.msg_iovlen = parts.size();
  return sendmsg(socket, &message, MSG_NOSIGNAL);
}

// A host with no address of that family says EADDRNOTAVAIL too. A datagram socket asks without a TCP port.
bool has_route_to(const Address& address) {
  const int probe = socket(address.data()->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  const bool has_route = connect(probe, address.data(), address.size()) == 0;
  close(probe);
  return has_route;
}

}  // namespace

void Outgoing::remove_prefix(size_t count) {
  const size_t of_before = std::min(count, before.size());
  const size_t of_body = std::min(count - of_before, body.size);
  before.remove_prefix(of_before);
  body.remove_prefix(of_body);
  after.remove_prefix(count - of_before - of_body);
}

int Stream::open_socket(const Address& address) {
  const int socket = ::socket(address.data()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const int on = 1;
  if (socket >= 0) setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  return socket;
}

Task<Fault> Stream::connect(Address address, Time deadline) {
  if (::connect(descriptor_.get(), address.data(), address.size()) == 0) co_return Fault::none;
  // Connecting again says how the first try stands, and a wake-up alone does not.
  while (errno == EINPROGRESS || errno == EALREADY) {
    const Wake wake = co_await descriptor_.writable(deadline);
    if (wake != Wake::ready) co_return wake == Wake::timeout ? Fault::connect_timeout : Fault::cancelled;
    if (::connect(descriptor_.get(), address.data(), address.size()) == 0 || errno == EISCONN)
      co_return Fault::none;
  }
  if (errno == EAGAIN && address.data()->sa_family == AF_UNIX) co_return Fault::backlog_full;
  const bool lacks_port =
      errno == EAGAIN || errno == ENOBUFS || (errno == EADDRNOTAVAIL && has_route_to(address));
  co_return lacks_port ? Fault::no_port : Fault::unreachable;
}

Stream::Read Stream::try_read(std::span<char> into) {
  return tls_ ? try_read_tls(into) : receive(into);
}

Stream::Read Stream::receive(std::span<char> into) {
  const ssize_t size = recv(descriptor_.get(), into.data(), into.size(), 0);
  descriptor_.set_drained(size > 0 && static_cast<size_t>(size) < into.size());
  if (size > 0) return {static_cast<size_t>(size)};
  return {0, size == 0 ? Fault::closed : last_fault()};
}

Fault Stream::try_write(Outgoing& data) {
  if (tls_) return try_write_tls(data);
  while (data.size() > 0) {
    const ssize_t sent = send_some(descriptor_.get(), data);
    if (sent <= 0) return sent == 0 ? Fault::reset : last_fault();
    data.remove_prefix(static_cast<size_t>(sent));
  }
  return Fault::none;
}

Task<Fault> Stream::write(Outgoing data, Duration patience) {
  Fault fault = try_write(data);
  while (fault == Fault::again) {
    const size_t unsent = data.size();
    const Wake wake = co_await descriptor_.writable(now() + patience);
    if (wake == Wake::cancelled) co_return Fault::cancelled;
    // The kernel reports room only once a third of its buffer is free, so a timeout alone proves no stall.
    fault = try_write(data);
    if (wake == Wake::timeout && data.size() == unsent) co_return Fault::send_timeout;
  }
  co_return fault;
}

void Stream::finish_writing() {
  end_tls();
  shutdown(descriptor_.get(), SHUT_WR);
}
void Stream::shut_down() {
  shutdown(descriptor_.get(), SHUT_RDWR);
}

void Stream::reset_on_close() {
  const linger at_once{1, 0};
  setsockopt(descriptor_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

}  // namespace herdless::net
