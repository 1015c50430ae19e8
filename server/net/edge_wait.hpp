#pragma once

#include "net/loop_state.hpp"
// These do not compile before the others.
#include <boost/asio/detail/reactor.hpp>
#include <boost/asio/detail/reactor_op.hpp>

namespace herdless::net {

// This is the one use of Asio's internals. Its public async_wait() asks the kernel anew each time, which
// gives a hit a third system call. This waits for the next edge and asks nothing.
class EdgeSocket : public AsioSocket {
 public:
  using Callback = void (*)(Shared&);

  explicit EdgeSocket(asio::io_context& context)
      : AsioSocket(context.get_executor()), reactor_(asio::use_service<asio::detail::reactor>(context)) {}

  // `owner` holds this socket, and is kept alive. It is called back when more comes, or the socket is closed.
  void await_edge(Shared& owner, Callback ready) {
    operation_.owner = owner.shared_from_this();
    operation_.ready = ready;
    reactor_.start_op(asio::detail::reactor::read_op, native_handle(),
                      impl_.get_implementation().reactor_data_, &operation_, false, true);
  }

 private:
  struct Operation : asio::detail::reactor_op {
    // Saying "exhausted" keeps the reactor from completing the next one at once.
    Operation()
        : reactor_op(
              {}, [](reactor_op*) { return done_and_exhausted; }, complete) {}

    static void complete(void* scheduler, asio::detail::operation* base, const error_code&, size_t) {
      auto& self = *static_cast<Operation*>(base);
      const std::shared_ptr<Shared> alive = std::move(self.owner);
      if (scheduler != nullptr) self.ready(*alive);
    }

    std::shared_ptr<Shared> owner;
    Callback ready = nullptr;
  };

  asio::detail::reactor& reactor_;
  Operation operation_;
};

}  // namespace herdless::net
