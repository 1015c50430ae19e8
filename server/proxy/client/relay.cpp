#include "proxy/client/relay.hpp"

namespace herdless::proxy {

using net::Fault;

Task<> relay_fetch(Visit& visit, Fetch& fetch, const Reply& reply, cache::EntryPtr stale) {
  origin::Call& call = fetch.call();
  const http::ResponseHead& head = fetch.arrival().head;

  // What came with the head goes out with it, and if that is broken the client can still get a proper error.
  net::BodyPiece piece{{}, !reply.has_body};
  if (reply.has_body) piece = call.take_body();
  if (piece.fault != Fault::none && piece.fault != Fault::again) {
    co_await send_stale_or_error(visit, std::move(stale), fetch.report(piece.fault).status,
                                 policy::Reason::origin_error);
    co_return;
  }
  visit.begin_response(reply.status, reply.own_head.empty() ? head.wire() : reply.own_head, reply.length);
  if (http::is_endless_stream(head)) {
    visit.client.mark_endless();
    // A quiet stream would otherwise learn of the client's leaving only with its next byte.
    visit.client.watch_for_departure([&call] { call.abort(); });
  }
  for (uint64_t unwanted = reply.offset, wanted = reply.length.value_or(UINT64_MAX);;) {
    // A range is cut from the whole body where that is what was fetched.
    const uint64_t skipped = std::min<uint64_t>(unwanted, piece.data.size());
    piece.data = piece.data.substr(skipped, wanted);
    unwanted -= skipped;
    wanted -= piece.data.size();
    piece.last |= wanted == 0;
    if (piece.last) fetch.finish();
    Task<Fault> sending = visit.send(http::Bytes::of(piece.data), piece.last);
    // Slow readers must not be able to hold the origin's slots.
    if (!sending.start()) fetch.give_slot_back();
    const Fault fault = co_await sending;
    if (fault != Fault::none || piece.last) break;
    piece = co_await fetch.relay_body();
    if (piece.fault != Fault::none) break;
  }
  visit.client.watch_for_departure(nullptr);
}

Task<> relay_flight(Visit& visit, cache::Reader& reader, net::Event& changed,
                    const cache::Progress& progress) {
  using State = cache::Broadcast::Piece::State;
  const cache::Opening& opening = *progress.opening;
  // Age tells a client that the origin did not make this response for its request.
  std::optional<Duration> age;
  if (visit.report.outcome == policy::Outcome::collapsed || opening.age > 0s) age = opening.age;
  // After a 304 the compressed forms are there already.
  if (progress.stored && progress.stored->forms() != nullptr) {
    co_await send_negotiated(visit, *progress.stored, age);
    co_return;
  }
  const Reply reply = shape_reply(visit.request, opening.answer.status, opening.answer.head, progress.length);
  visit.begin_response(reply.status, reply.head_or(opening.answer.head), reply.length, age);
  if (!reply.has_body) {
    co_await visit.send(http::Bytes(), true);
    co_return;
  }

  reader.skip_to(reply.offset);
  uint64_t wanted = reply.length.value_or(UINT64_MAX);
  for (bool head_sent = false, last = false; !last; head_sent = true) {
    cache::Broadcast::Piece piece = reader.read();
    if (piece.state == State::broken && head_sent) break;
    if (piece.state == State::wait && head_sent) {
      // The flight's own timeouts bound this wait.
      const net::Wake wake = co_await changed.wait(net::never);
      if (wake != net::Wake::ready || visit.client.has_left()) break;
      continue;
    }
    piece.bytes.size = std::min<uint64_t>(piece.bytes.size, wanted);
    wanted -= piece.bytes.size;
    last = piece.state == State::last || wanted == 0;
    const Fault fault = co_await visit.send(piece.bytes, last);
    if (fault != Fault::none) break;
  }
}

}  // namespace herdless::proxy
