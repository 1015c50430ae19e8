#include "net/socket.hpp"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/udp.hpp>
#include <boost/asio/local/stream_protocol.hpp>

#include "net/socket_state.hpp"

namespace herdless::net {
namespace {

using Endpoint = asio::generic::stream_protocol::endpoint;

// A peer's last bytes and its close may share one edge, so a wait for the next is checked after this long.
constexpr Duration edge_recheck_interval = 1s;

// A host with no address of that family says EADDRNOTAVAIL too. A datagram socket asks without a TCP port.
bool has_route_to(asio::io_context& context, const Address& address) {
  error_code error;
  asio::ip::udp::socket(context).connect({address.ip(), address.port()}, error);
  return !error;
}

Fault fault_of_connect(Socket::State& state, const Address& address) {
  error_code error = state.connect_error;
  if (!error && !address.socket_path().empty()) {
    // Asio 1.81 takes a Unix socket's full backlog for a success.
    state.socket.remote_endpoint(error);
    return error ? Fault::backlog_full : Fault::none;
  }
  if (error == asio::error::no_buffer_space)
    return address.socket_path().empty() ? Fault::no_port : Fault::backlog_full;
  if (error == boost::system::errc::address_not_available &&
      has_route_to(state.writing.loop.context, address))
    return Fault::no_port;
  return error ? Fault::unreachable : Fault::none;
}

}  // namespace

Endpoint endpoint_of(const Address& address) {
  if (!address.socket_path().empty()) return asio::local::stream_protocol::endpoint(address.socket_path());
  return asio::ip::tcp::endpoint(address.ip(), address.port());
}

Address address_of(const Endpoint& endpoint) {
  asio::ip::tcp::endpoint tcp;
  std::memcpy(tcp.data(), endpoint.data(), std::min(endpoint.size(), tcp.capacity()));
  return {tcp.address(), tcp.port()};
}

EdgeSocket& Socket::State::watched() {
  // Only opening a socket looks at its protocol.
  if (unwatched >= 0) socket.assign({AF_UNSPEC, 0}, unwatched), unwatched = -1;
  return socket;
}

void Socket::State::watch_reads(bool has_input, bool is_exact) {
  if (has_input)
    return asio::post(reading.loop.context, [this, alive = shared_from_this()] { notify_reader(); });
  if (watches_reads) return;
  awaits_edge = left == Left::nothing || (left == Left::no_bytes && !is_exact);
  if (awaits_edge) {
    watched().await_edge(*this, end_watch);
  } else {
    watched().async_wait(AsioSocket::wait_read,
                         [self = shared_from_this()](error_code) { end_watch(*self); });
  }
  watches_reads = true;
}

void Socket::State::end_watch(Shared& self) {
  static_cast<State&>(self).watches_reads = false;
  static_cast<State&>(self).notify_reader();
}

void Socket::State::notify_reader() {
  left = Left::unknown;
  if (!reading.resume(Wake::ready) && on_readable) std::exchange(on_readable, nullptr)();
}

Socket::Socket(Loop& loop) : state_(std::make_shared<State>(loop.state())) {}

Socket::Socket(Loop& loop, int connected, bool is_non_blocking) : Socket(loop) {
  descriptor_ = state_->unwatched = connected;
  state_->is_non_blocking = is_non_blocking;
}

void Socket::never_block() {
  if (!std::exchange(state_->is_non_blocking, true)) state_->watched().native_non_blocking(true);
}

void Socket::note_read(Left left) {
  state_->left = left;
}

Socket::~Socket() {
  if (!state_) return;
  state_->on_readable = nullptr;
  if (state_->unwatched >= 0) close(state_->unwatched);
  error_code closed_all_the_same;
  state_->socket.close(closed_all_the_same);
  state_->reading.timer.cancel();
  state_->writing.timer.cancel();
}

Task<Fault> Socket::connect(Address address, Time deadline) {
  State& state = *state_;
  if (state.writing.loop.stopping) co_return Fault::cancelled;
  const Endpoint endpoint = endpoint_of(address);
  error_code error;
  state.socket.open(endpoint.protocol(), error);
  if (error)
    co_return error.value() == EMFILE || error.value() == ENFILE ? Fault::no_socket : Fault::unreachable;
  descriptor_ = state.socket.native_handle();
  if (address.socket_path().empty()) state.socket.set_option(asio::ip::tcp::no_delay(true), error);
  state.socket.async_connect(endpoint, [alive = state_](error_code result) {
    alive->connect_error = result;
    alive->writing.resume(Wake::ready);
  });
  Wait connected(state.writing, deadline);
  const Wake wake = co_await connected;
  if (wake != Wake::ready) co_return wake == Wake::timeout ? Fault::connect_timeout : Fault::cancelled;
  co_return fault_of_connect(state, address);
}

Address Socket::local_address() const {
  error_code reset_already;
  return address_of(state_->watched().local_endpoint(reset_already));
}

Wait Socket::readable(Time deadline) {
  if (state_->reading.loop.stopping || state_->reads_cancelled) return Wait(Wake::cancelled);
  state_->watch_reads(holds_input_, true);
  // A cheaper watch that is under way cannot be called off, and may have missed a close.
  constexpr Duration recheck_after = 50ms;
  const Time look_at = state_->awaits_edge && state_->left == Left::no_bytes ? now() + recheck_after : never;
  return look_at < deadline ? Wait(state_->reading, look_at, Wake::ready) : Wait(state_->reading, deadline);
}

Wait Socket::readable_again(Time from, Time deadline) {
  if (holds_input_ || state_->reading.loop.stopping || state_->reads_cancelled) return readable(deadline);
  state_->watch_reads(false, false);
  const Time look_at = state_->left == Left::nothing ? never : from + edge_recheck_interval;
  return look_at < deadline ? Wait(state_->reading, look_at, Wake::ready) : Wait(state_->reading, deadline);
}

Wait Socket::writable(Time deadline) {
  if (state_->writing.loop.stopping) return Wait(Wake::cancelled);
  if (!std::exchange(state_->watches_writes, true)) {
    state_->watched().async_wait(AsioSocket::wait_write, [state = state_](error_code) {
      state->watches_writes = false;
      state->writing.resume(Wake::ready);
    });
  }
  return {state_->writing, deadline};
}

void Socket::when_readable(std::function<void()> callback, bool is_exact) {
  state_->on_readable = std::move(callback);
  if (state_->on_readable) state_->watch_reads(holds_input_, is_exact);
}

bool Socket::may_have_input() const {
  return holds_input_ || state_->left == Left::unknown || !state_->watches_reads;
}

void Socket::cancel_reads(bool cancelled) {
  state_->reads_cancelled = cancelled;
  if (!cancelled) return;
  asio::post(state_->reading.loop.context, [state = state_] {
    if (state->reads_cancelled) state->reading.resume(Wake::cancelled);
  });
}

void Socket::wake_reader() {
  asio::post(state_->reading.loop.context, [state = state_] { state->reading.resume(Wake::ready); });
}

}  // namespace herdless::net
