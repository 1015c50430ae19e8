#include "net/listener.hpp"

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <system_error>

#include "net/socket_state.hpp"
#include "observe/log.hpp"

namespace herdless::net {
namespace {

constexpr int backlog = 65535;  // the kernel lowers it to net.core.somaxconn
constexpr int accepts_per_turn = 64;

using SharedPort = asio::detail::socket_option::boolean<SOL_SOCKET, SO_REUSEPORT>;

}  // namespace

std::vector<int> listen_on(const Address& address, size_t count) try {
  asio::io_context context;
  std::vector<asio::basic_socket_acceptor<asio::generic::stream_protocol>> sockets;
  auto endpoint = endpoint_of(address);
  while (sockets.size() < count) {
    auto& socket = sockets.emplace_back(context, endpoint.protocol());
    socket.set_option(asio::ip::tcp::no_delay(true));  // connections inherit it
    socket.set_option(asio::socket_base::reuse_address(true));
    if (address.ip().is_v6()) socket.set_option(asio::ip::v6_only(true));
    // The first shares the port only once it has it, or a second herdless would join in unnoticed.
    socket.set_option(SharedPort(sockets.size() > 1));
    socket.bind(endpoint);
    socket.set_option(SharedPort(count > 1));
    socket.listen(backlog);
    endpoint = socket.local_endpoint();
  }
  std::vector<int> descriptors;
  descriptors.reserve(count);
  for (auto& socket : sockets) descriptors.push_back(socket.release());
  return descriptors;
} catch (const boost::system::system_error& error) {
  throw std::system_error(error.code().value(), std::generic_category(),
                          "cannot listen on " + address.text());
}

Listener::Listener(int listening, Server& own, std::vector<Server*> all, Distribution distribution)
    : own_(own),
      all_(std::move(all)),
      distribution_(distribution),
      socket_(std::in_place, own.loop(), listening),
      address_(socket_->local_address()) {
  socket_->never_block();
}

void Listener::set_setup(const ConnectionSetupPtr& setup) {
  // This copy has its own reference count, so that connections do not write to one that all workers share.
  setup_ = {std::make_shared<ConnectionSetupPtr>(setup), setup.get()};
}

Task<> Listener::run() {
  for (bool running = true; running && socket_;) {
    const Wake wake = co_await socket_->readable(never);
    running = wake == Wake::ready;
    // The socket stays readable while nothing can be accepted, so without a pause this would spin.
    if (running && socket_ && !accept_some(accepts_per_turn)) running = co_await sleep_for(own_.loop(), 50ms);
  }
}

void Listener::close() {
  accept_some(backlog);
  socket_.reset();
}

bool Listener::accept_some(int most) {
  for (int i = 0; i < most; ++i) {
    asio::generic::stream_protocol::endpoint peer;
    auto size = static_cast<socklen_t>(peer.capacity());
    const int accepted = accept4(socket_->descriptor(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (const int code = errno; accepted < 0) {
      if (code == EAGAIN) socket_->note_read(Socket::Left::nothing);
      if (code != EMFILE && code != ENFILE && code != ENOBUFS && code != ENOMEM) return true;
      observe::log_warning("accept", concat("cannot accept on ", address_.text(), ": ",
                                            std::generic_category().message(code), "; see `ulimit -n`"));
      return false;
    }
    peer.resize(size);
    choose_server().adopt(accepted, address_of(peer), setup_, own_);
  }
  return true;
}

// The kernel chooses by a hash, which shares out a balancer's few lasting connections badly.
Server& Listener::choose_server() {
  Server& other = *all_[next_++ % all_.size()];
  if (distribution_ == Distribution::round_robin) return other;
  const size_t own = own_.connection_count();
  return own > 1 && other.connection_count() + 1 < own - own / 4 ? other : own_;
}

}  // namespace herdless::net
