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

}  // namespace

struct Listener::Acceptor : Shared {
  explicit Acceptor(Loop::State& loop) : socket(loop.context.get_executor()), waiting(loop, *this) {}

  void listen_on(const Address& address) {
    const auto endpoint = endpoint_of(address);
    socket.open(endpoint.protocol());
    socket.set_option(asio::ip::tcp::no_delay(true));  // connections inherit it
    socket.set_option(asio::socket_base::reuse_address(true));
    if (address.ip().is_v6()) socket.set_option(asio::ip::v6_only(true));
    socket.bind(endpoint);
    socket.listen(backlog);
  }

  Wait has_callers() {
    if (waiting.loop.stopping || !socket.is_open()) return Wait(Wake::cancelled);
    socket.async_wait(asio::socket_base::wait_read, [this, alive = shared_from_this()](error_code error) {
      waiting.resume(error ? Wake::cancelled : Wake::ready);
    });
    return {waiting, never};
  }

  asio::basic_socket_acceptor<asio::generic::stream_protocol, Executor> socket;
  Parking waiting;
};

Listener::Listener(const Address& address, std::vector<Server*> servers, int inherited)
    : servers_(std::move(servers)), acceptor_(std::make_shared<Acceptor>(servers_.front()->loop().state())) {
  try {
    inherited < 0 ? acceptor_->listen_on(address)
                  : acceptor_->socket.assign(endpoint_of(address).protocol(), inherited);
    // Without this, Asio would block until the next caller.
    acceptor_->socket.set_option(asio::socket_base::enable_connection_aborted(true));
    acceptor_->socket.non_blocking(true);
  } catch (const boost::system::system_error& error) {
    throw std::system_error(error.code().value(), std::generic_category(),
                            "cannot listen on " + address.text());
  }
  address_ = address_of(acceptor_->socket.local_endpoint());
}

Listener::~Listener() {
  error_code closed_all_the_same;
  acceptor_->socket.close(closed_all_the_same);
}

Task<> Listener::run() {
  for (bool running = true; running;) {
    const Wake wake = co_await acceptor_->has_callers();
    running = wake == Wake::ready;
    // The socket stays readable while nothing can be accepted, so without a pause this would spin.
    if (running && !accept_some(accepts_per_turn))
      running = co_await sleep_for(servers_.front()->loop(), 50ms);
  }
}

void Listener::close() {
  accept_some(backlog);
  acceptor_->socket.close();
}

void Listener::let_go() {
  // Closing alone would leave it in this loop's epoll set.
  ::close(acceptor_->socket.release());
}

int Listener::descriptor() const {
  return acceptor_->socket.native_handle();
}

bool Listener::accept_some(int most) {
  for (int i = 0; i < most; ++i) {
    auto accepted = std::make_shared<Socket::State>(acceptor_->waiting.loop);
    asio::generic::stream_protocol::endpoint peer;
    error_code error;
    acceptor_->socket.accept(accepted->socket, peer, error);
    if (const int code = error.value(); code != 0) {
      if (code != EMFILE && code != ENFILE && code != ENOBUFS && code != ENOMEM) return true;
      observe::log_warning(
          "accept", concat("cannot accept on ", address_.text(), ": ", error.message(), "; see `ulimit -n`"));
      return false;
    }
    Server& server = *servers_[next_++ % servers_.size()];
    if (&server == servers_.front()) {
      server.adopt(Socket(std::move(accepted)), address_of(peer), entrance_);
    } else {
      server.adopt_from_elsewhere(accepted->socket.release(), address_of(peer), entrance_);
    }
  }
  return true;
}

}  // namespace herdless::net
