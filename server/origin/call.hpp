#pragma once

#include "http/message/framing.hpp"
#include "net/body_source.hpp"
#include "origin/connector.hpp"

namespace herdless::origin {

// What a call sends. The head has no hop-by-hop fields.
struct OutgoingRequest {
  const http::RequestHead* head = nullptr;
  http::Framing framing = {};
  std::string_view upgrade = {};  // the protocols that the client asks to switch to
  // A body that is all there, and outlives the call's send(). Any other goes through send_body().
  std::string_view body = {};
};

// One request to an origin and its answer, whatever the protocol. It belongs to one thread.
class Call {
 public:
  struct Connected {
    net::Fault fault = net::Fault::none;
    bool is_reused = false;
    bool handshake_failed = false;
  };

  virtual ~Call() = default;

  // This copies the head.
  virtual void prepare(const OutgoingRequest& request) = 0;
  // Nothing has been sent when this fails, so the caller may try again, with any replica.
  virtual Task<Connected> connect(Connector& connector, size_t replica) = 0;
  virtual Task<net::Fault> send() = 0;
  // It may run beside the reading methods. After a 101 it sends raw bytes.
  virtual Task<net::Fault> send_body(std::string_view data, bool last) = 0;

  // Reads the next head, interim or final, and removes its hop-by-hop fields.
  virtual Task<net::Fault> read_head(http::ResponseHead& head) = 0;
  virtual std::optional<uint64_t> length() const = 0;
  // Gives the part of the body that has arrived already, or Fault::again if there is none.
  virtual net::BodyPiece take_body() = 0;
  // Buffers about `room` bytes. It times out once nothing has moved in either direction for `patience`, or
  // at `deadline`.
  virtual Task<net::BodyPiece> read_body(size_t room, Duration patience, Time deadline) = 0;

  // Fails whatever is under way.
  virtual void abort() = 0;
};

}  // namespace herdless::origin
