#pragma once

#include <algorithm>
#include <string>

#include "cache/budget/transit.hpp"

namespace herdless::net {

// The memory that one client's streams hold on one HTTP/2 connection. A connection from a trusted proxy
// carries the streams of many clients. Those clients are proxied. They get no free allowance, because that is
// granted once for each connection.
class ClientShare {
 public:
  ClientShare(cache::Transit& transit, std::string name, bool proxied)
      : client(std::move(name)),
        is_proxied(proxied),
        requests_(transit, client, cache::Purpose::upload),
        handlers_(transit, client, cache::Purpose::connection) {}

  // These three count the heads of requests, and the windows of uploads.
  bool try_add(size_t bytes) { return try_hold(request_bytes_ + bytes); }
  void remove(size_t bytes) { try_hold(request_bytes_ - bytes); }
  bool has_room_for_twice(size_t more) {
    const size_t held = request_bytes_;
    return try_hold(2 * (held + more)) && try_hold(held);
  }

  // Resizes the reservation to cover the running handlers, and that many more.
  bool try_hold_handlers(size_t more) { return handlers_.try_resize(bytes_for(running_handlers + more)); }
  void wait_for_handler(std::list<cache::RoomWaiter>& waiters, const std::function<void()>& notify) {
    waiters.emplace_back(handlers_, bytes_for(running_handlers + 1), cache::Need::piece, notify);
  }

  const std::string client;
  const bool is_proxied;
  size_t streams = 0;
  size_t running_handlers = 0;

 private:
  static constexpr size_t allowance = cache::Transit::allowance;
  // A handler holds the frames of its coroutines, and the allowance of its response.
  static constexpr size_t handler_bytes = size_t{24} << 10U;

  size_t bytes_for(size_t handlers) const {
    return is_proxied ? allowance + handlers * handler_bytes
                      : (std::max<size_t>(handlers, 1) - 1) * handler_bytes;
  }

  // A direct client reserves in steps, so that most requests do not write to counters that all workers share.
  bool try_hold(size_t bytes) {
    if (!requests_.try_resize(is_proxied ? allowance + bytes
                                         : (bytes + allowance - 1) / allowance * allowance))
      return false;
    request_bytes_ = bytes;
    return true;
  }

  cache::Reservation requests_;
  cache::Reservation handlers_;
  size_t request_bytes_ = 0;
};

}  // namespace herdless::net
