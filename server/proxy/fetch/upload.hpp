#pragma once

#include "net/exchange.hpp"
#include "net/task_group.hpp"
#include "origin/call.hpp"

namespace herdless::proxy {

// Moves the client's bytes to the origin beside the wait for its answer, which may come at any point.
// Once started, it must be stopped before the client or the call goes.
class Upload {
 public:
  explicit Upload(net::Exchange& client) : client_(client) {}

  // Reads a small body whole, before the request takes a slot. False if the client failed.
  Task<bool> read_ahead();
  // Whether the client can keep the origin waiting.
  bool is_large() const { return client_.incoming().framing.has_body() && !whole_; }

  // True if the body goes with the head, and there is nothing to start.
  bool attach_to(origin::Call& call) const { return whole_ && call.attach_body(*whole_); }
  void start(origin::Call& call);
  // Until the client has ended it, or has sent nothing for `patience`.
  Task<> await_end(net::Loop& loop, Duration patience);
  Task<> stop();
  // Set if it was the client that failed. The call has then been aborted.
  net::Fault client_fault() const { return client_fault_; }

 private:
  Task<> run(origin::Call& call);

  net::Exchange& client_;
  std::optional<std::string> whole_;
  origin::Call* running_ = nullptr;
  net::TaskGroup tasks_;
  std::function<void()> on_progress_;
  net::Fault client_fault_ = net::Fault::none;
};

}  // namespace herdless::proxy
