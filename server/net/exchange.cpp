#include "net/exchange.hpp"

namespace herdless::net {

Task<Fault> Exchange::respond(const http::HeadView& head, std::optional<uint64_t> length, BodySource& body) {
  begin_response(head, length);
  return deliver(body, carries_body(head.status()) ? length.value_or(UINT64_MAX) : 0);
}

Task<Fault> Exchange::deliver(BodySource& body, uint64_t wanted) {
  BodySource::Piece piece = body.take();
  if (piece.fault != Fault::none) piece = {};
  while (piece.fault == Fault::none) {
    piece.bytes.size = std::min<uint64_t>(piece.bytes.size, wanted);
    wanted -= piece.bytes.size;
    sent_ += piece.bytes.size;
    const bool last = piece.last || wanted == 0;
    if (last) body.on_end();
    Task<Fault> sending = send(piece.bytes, last);
    if (!sending.start()) body.on_stall();
    const Fault fault = co_await sending;
    if (fault != Fault::none || last) co_return fault;
    piece = co_await body.read();
  }
  co_return piece.fault;
}

}  // namespace herdless::net
