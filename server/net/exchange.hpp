#pragma once

#include <functional>
#include <optional>
#include <string>

#include "http/framing.hpp"
#include "net/address.hpp"
#include "net/http1/message_reader.hpp"

namespace herdless::net {

struct Peer {
  Address address;
  std::string host;  // the address as text
  bool secure = false;
};

// A request as it stands once the wire protocol has had its say: the target is a path, Host is there
// and valid, and no hop-by-hop field is left.
struct Incoming {
  http::RequestHead head;
  http::Framing framing;
  std::string upgrade;        // the protocols that the client asks to switch to
  Fault fault = Fault::none;  // if set, the rest may be incomplete and only an error can be sent
};

// One request from a client and the response to it, whatever the wire protocol.
// A response that is begun and not finished is ended in a way that the client can tell.
class Exchange {
 public:
  virtual ~Exchange() = default;

  virtual const Peer& peer() const = 0;
  virtual Incoming& incoming() = 0;

  // After a 101 this gives the client's raw bytes. It may run beside the sending methods.
  virtual Task<BodyPiece> read_body() = 0;
  virtual void stop_reading() = 0;

  virtual Task<> send_interim(const http::ResponseHead& head) = 0;
  // `head` is as ResponseHead::wire() gives it, and `more` holds further field lines. Both are copied,
  // and go out with the first send().
  virtual void begin_response(int status, std::string_view head, std::string_view more,
                              std::optional<uint64_t> length) = 0;
  // Where the response can have no body, the bytes are dropped.
  virtual Task<Fault> send(http::Bytes bytes, bool last) = 0;

  // Until the exchange ends, `notify` is called if the client closes its side.
  virtual void watch_for_departure(std::function<void()> notify) = 0;
  virtual bool has_left() const = 0;
  // Says that the response will not end by itself, so that a shutdown does not wait for it.
  virtual void mark_endless() = 0;
};

using Handler = std::function<Task<>(Exchange&)>;

}  // namespace herdless::net
