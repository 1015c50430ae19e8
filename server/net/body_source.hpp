#pragma once

#include "http/message/bytes.hpp"
#include "net/limits.hpp"
#include "net/task.hpp"

namespace herdless::net {

// A piece of a body that is being received.
struct BodyPiece {
  std::string_view data;  // valid until the next read
  bool last = false;
  Fault fault = Fault::none;
};

// Where a response's body comes from. The client pulls, so a slow one is sent no more than it takes.
class BodySource {
 public:
  struct Piece {
    http::Bytes bytes;  // valid until the next take() or read()
    bool last = false;
    Fault fault = Fault::none;
  };

  virtual ~BodySource() = default;

  // Skips that many bytes. Call it before the first piece.
  virtual void seek(uint64_t offset) = 0;
  // Returns the bytes that are ready, which are sent with the head. A fault here only means that none are
  // ready.
  virtual Piece take() = 0;
  // Waits for the next piece. A fault breaks the response off.
  virtual Task<Piece> read() = 0;

  // Called when the client does not take the bytes as fast as they come.
  virtual void on_stall() {}
  // Called when no further piece will be read.
  virtual void on_end() {}
};

}  // namespace herdless::net
