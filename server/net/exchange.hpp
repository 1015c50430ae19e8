#pragma once

#include <functional>
#include <optional>
#include <string>

#include "http/message/framing.hpp"
#include "http/message/head_view.hpp"
#include "net/address.hpp"
#include "net/body_source.hpp"
#include "net/loop.hpp"

namespace herdless::net {

struct Peer {
  // The name of its accounts in the memory budget.
  std::string client() const { return address.ip().is_v6() ? address.subscriber() : host; }

  Address address;
  std::string host;  // the address as text
  bool secure = false;
};

// A parsed and checked request: the target is a path, Host is there
// and valid, and no hop-by-hop field is left.
struct Incoming {
  http::RequestHead head;
  http::Framing framing;
  std::string upgrade;  // the protocols that the client asks to switch to
  bool had_absolute_target = false;
  Fault fault = Fault::none;  // if set, the rest may be incomplete and only an error can be sent
  bool keep_alive = false;
  bool expects_continue = false;  // until the client has been told to go on, or has been answered
};

// One request from a client and the response to it, whatever the wire protocol.
// If a response is begun and not finished, the client can see that it was cut off. The defaults suit a
// request that has no body and no connection.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const Peer& peer() const = 0;
  virtual Incoming& incoming() = 0;

  // After a 101 this gives the client's raw bytes. It may run beside the sending methods.
  virtual Task<BodyPiece> read_body() { co_return BodyPiece{{}, true}; }
  virtual void stop_reading() {}

  virtual Task<> send_interim(const http::ResponseHead&) { co_return; }
  // Both copy the head at once; the body must outlive the task. Where the response can have none, it is left
  // out. No more than `length` is taken from the source.
  Task<Fault> respond(const http::HeadView& head, std::optional<uint64_t> length, BodySource& body);
  // This form is quicker for a body that is complete.
  Task<Fault> respond(const http::HeadView& head, http::Bytes body) {
    begin_response(head, body.size);
    if (!carries_body(head.status())) body = {};
    sent_ += body.size;
    return send(body, true);
  }
  // Whether it can send bytes straight from a file, without copying them.
  virtual bool sends_from_files() const { return false; }
  // Returns the body bytes that were sent since the last call.
  uint64_t take_bytes_sent() { return std::exchange(sent_, 0); }

  // Until the exchange ends, the function is called if the client closes its side.
  // NOLINTNEXTLINE(performance-unnecessary-value-param): the overrides keep the function.
  virtual void watch_for_departure(std::function<void()>) {}
  virtual bool has_left() const { return false; }
  // Says that the response will not end by itself, so that a shutdown closes it at once.
  virtual void mark_endless() {}

 protected:
  // Each protocol implements these two. The head goes out with the first send().
  virtual void begin_response(const http::HeadView& head, std::optional<uint64_t> length) = 0;
  virtual Task<Fault> send(http::Bytes bytes, bool last) = 0;

  bool carries_body(int status) {
    return status == 101 || (http::status_has_body(status) && !incoming().head.is_head());
  }

 private:
  Task<Fault> deliver(BodySource& body, uint64_t wanted);

  uint64_t sent_ = 0;
};

using Handler = std::function<Task<>(Exchange&)>;

}  // namespace herdless::net
