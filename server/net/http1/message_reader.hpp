#pragma once

#include <memory>

#include "http/message/body_decoder.hpp"
#include "net/body_source.hpp"
#include "net/stream.hpp"

namespace herdless::net {

// Buffers one connection's input and cuts it into HTTP/1 messages.
class MessageReader {
 public:
  static constexpr size_t head_read_size = size_t{4} << 10U;
  static constexpr size_t body_read_size = size_t{64} << 10U;

  size_t buffered() const { return end_ - begin_; }
  size_t capacity() const { return capacity_; }
  void discard() { begin_ = end_ = scanned_ = 0; }

  // Reads once, without waiting, from a Stream or from anything else that has its try_read().
  template <typename Source>
  Fault try_fill(Source& source, size_t room) {
    make_room(room);
    const Stream::Read read = source.try_read({data_.get() + end_, capacity_ - end_});
    end_ += read.size;
    return read.fault;
  }

  // Fills a RequestHead or a ResponseHead. Returns Fault::again until a whole head is in the buffer.
  template <typename Head>
  Fault take_head(const Limits& limits, Head& head);

  void start_body(const http::Framing& framing, const Limits& limits);
  bool body_done() const { return decoder_.done(); }
  // The piece is empty only if it is the last or has a fault. The buffer grows to about `read_size`.
  Task<BodyPiece> read_body(Stream& stream, Time deadline, size_t read_size = body_read_size);
  // The piece has Fault::again if the buffer holds nothing of the body.
  BodyPiece take_body();

 private:
  std::string_view input() const { return {data_.get() + begin_, buffered()}; }
  void make_room(size_t room);

  std::unique_ptr<char[]> data_;
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t scanned_ = 0;  // of the head that starts at `begin_`
  http::BodyDecoder decoder_;
};

}  // namespace herdless::net
