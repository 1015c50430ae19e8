#include "net/listener.hpp"

#include <unistd.h>

#include <system_error>

#include "observe/log.hpp"

namespace herdless::net {
namespace {

constexpr int backlog = 65535;  // the kernel lowers it to net.core.somaxconn
constexpr int accepts_per_turn = 64;

int listen_on(const Address& address) {
  const int socket = Stream::open_socket(address);  // connections inherit its TCP_NODELAY
  const int on = 1;
  if (socket >= 0) {
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    if (address.is_v6()) setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof(on));
    if (bind(socket, address.data(), address.size()) == 0 && listen(socket, backlog) == 0) return socket;
  }
  const int error = errno;
  if (socket >= 0) close(socket);
  throw std::system_error(error, std::generic_category(), "cannot listen on " + address.text());
}

}  // namespace

Listener::Listener(const Address& address, std::vector<Server*> servers)
    : servers_(std::move(servers)),
      descriptor_(servers_.front()->loop(), listen_on(address)),
      address_(Address::local_end_of(descriptor_.get())) {}

Task<> Listener::run() {
  for (bool running = true; running;) {
    const Wake wake = co_await descriptor_.readable(never);
    running = wake == Wake::ready;
    // The socket stays readable while nothing can be accepted, so without a pause this would spin.
    if (running && !accept_some(accepts_per_turn))
      running = co_await sleep_for(servers_.front()->loop(), 50ms);
  }
}

void Listener::close() {
  descriptor_.cancel_reads(true);
  accept_some(backlog);
  shutdown(descriptor_.get(), SHUT_RD);
}

bool Listener::accept_some(int most) {
  for (int i = 0; i < most; ++i) {
    sockaddr_storage peer{};
    socklen_t size = sizeof(peer);
    const int socket =
        accept4(descriptor_.get(), reinterpret_cast<sockaddr*>(&peer), &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
      if (errno != EMFILE && errno != ENFILE && errno != ENOBUFS && errno != ENOMEM) return true;
      observe::log_warning("accept", concat("cannot accept on ", address_.text(), ": ",
                                            std::generic_category().message(errno), "; see `ulimit -n`"));
      return false;
    }
    const size_t turn = next_++ % servers_.size();
    servers_[turn]->adopt(socket, Address(reinterpret_cast<sockaddr*>(&peer), size), tls_, turn == 0);
  }
  return true;
}

}  // namespace herdless::net
