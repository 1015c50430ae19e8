#pragma once

#include "http/message/bytes.hpp"
#include "net/limits.hpp"
#include "net/task.hpp"

namespace herdless::net {

// Of a body that is being received.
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

  // Before the first piece: leaves out so many bytes.
  virtual void seek(uint64_t offset) = 0;
  // What is at hand, which goes out with the head. A fault here only means that there is nothing.
  virtual Piece take() = 0;
  // Waits for the next piece. A fault breaks the response off.
  virtual Task<Piece> read() = 0;

  // The client is not taking the bytes as fast as they come.
  virtual void on_stall() {}
  // The piece that was given last is the last that is wanted.
  virtual void on_end() {}
};

}  // namespace herdless::net
