#pragma once

#include <deque>
#include <map>
#include <memory>

#include "net/http1/message_reader.hpp"

namespace herdless::origin {

struct Connection {
  Connection(net::Loop& loop, uint64_t book_generation)
      : stream(net::Socket(loop)), generation(book_generation) {}

  net::Stream stream;
  net::MessageReader reader;
  uint64_t generation;
  Time idle_until;
};

// One worker's idle connections to the origins.
class Pool {
 public:
  explicit Pool(net::Loop& loop) : loop_(loop) {}

  net::Loop& loop() { return loop_; }
  // Gives the connection used last, of those that the origin has neither closed nor written to since. Unless
  // `must_be_sure`, the origin may have closed it along with the last byte of its answer.
  std::unique_ptr<Connection> take(uint64_t generation, bool must_be_sure);
  void put(std::unique_ptr<Connection> connection, Duration idle_timeout);
  // The side that closes first keeps its port for a minute, so at some hundred requests a second our ports
  // would run out. A connection that the origin leaves open is reset, which keeps no port either.
  Task<> close_after_origin(std::unique_ptr<Connection> connection);

  // Closes connections that have been idle too long, until the loop stops.
  Task<> run();

 private:
  net::Loop& loop_;
  size_t closing_ = 0;
  std::map<uint64_t, std::deque<std::unique_ptr<Connection>>> idle_;  // oldest first
};

}  // namespace herdless::origin
