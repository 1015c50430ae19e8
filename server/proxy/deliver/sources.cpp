#include "proxy/deliver/sources.hpp"

namespace herdless::proxy {

using net::BodySource;
using net::Fault;

BodySource::Piece FlightBody::take() {
  if (gzip_ != nullptr) return take_compressed();
  using State = cache::Broadcast::Piece::State;
  cache::Broadcast::Piece piece = reader_.read();
  owner_ = std::move(piece.owner);
  if (piece.state == State::wait) return {{}, false, Fault::again};
  return {piece.bytes, piece.state == State::last, piece.state == State::broken ? Fault::reset : Fault::none};
}

BodySource::Piece FlightBody::take_compressed() {
  using State = cache::Broadcast::Piece::State;
  State state = State::wait;
  const cache::LiveGzip::Block block =
      gzip_->block_at(reader_.position(), [&]() -> std::optional<cache::LiveGzip::Plain> {
        const cache::Broadcast::Piece plain = reader_.read(cache::LiveGzip::block_size);
        state = plain.state;
        has_compressed_ = state == State::more || state == State::last;
        if (!has_compressed_) return std::nullopt;
        return {{plain.bytes.text(), state == State::last}};
      });
  if (!(owner_ = block.body)) return {{}, false, state == State::wait ? Fault::again : Fault::reset};
  if (!reader_.skip_to(block.plain_end)) return {{}, false, Fault::reset};
  gzip_->release_before(reader_.first_kept());
  return {owner_->bytes(), block.last};
}

Task<BodySource::Piece> FlightBody::read() {
  // The worker's other clients get a turn between two blocks.
  if (std::exchange(has_compressed_, false)) co_await changed_.wait(net::now());
  Piece piece = take();
  while (piece.fault == Fault::again) {
    if (to_.client.has_left()) co_return Piece{{}, false, Fault::cancelled};
    // The flight's own timeouts bound this wait.
    const net::Wake wake = co_await changed_.wait(net::never);
    piece = wake != net::Wake::ready ? Piece{{}, false, Fault::cancelled} : take();
  }
  co_return piece;
}

// A lone visitor gets gzip only for a body that may be too large ever to have a stored form. If every page
// were compressed here, a crawl would keep the workers busy.
bool FlightBody::switch_to_gzip() {
  constexpr uint64_t one_packet = 1400;
  cache::Store& store = to_.worker.storage.store;
  const cache::Opening& opening = *progress_.opening;
  const bool is_herd = reader_.has_company() || opening.live_gzip.has_begun();
  const uint64_t length = progress_.length.value_or(UINT64_MAX);
  if (!opening.answer.is_compressible || length < one_packet ||
      (!is_herd && length <= store.settings().max_object))
    return false;
  const http::Fields fields = http::ResponseHead::from_wire(opening.answer.head).fields;
  const bool is_lone_page = !is_herd && !progress_.length && !opening.is_likely_too_large &&
                            http::iequals(http::media_type(fields), "text/html");
  // A browser needs the length to show the progress of a download.
  const bool is_download =
      progress_.length && http::istarts_with(fields.value("Content-Disposition"), "attachment");
  if (is_lone_page || is_download || !http::is_text(fields) ||
      !opening.live_gzip.begin(store.memory(), to_.request.client()))
    return false;
  gzip_ = &opening.live_gzip;
  return true;
}

Task<cache::EntryPtr> FlightBody::await_entry() {
  while (reader_.progress().step == cache::Step::storing) {
    const net::Wake wake = co_await changed_.wait(net::never);
    if (wake != net::Wake::ready || to_.client.has_left()) break;
  }
  const cache::EntryPtr stored = reader_.progress().stored;
  // The reader is stopped if the page has turned out to show another client's address.
  co_return reader_.skip_to(0) ? stored : nullptr;
}

Fault OriginBody::look_ahead() {
  first_ = fetch_.take_body();
  return first_.fault == Fault::again ? Fault::none : first_.fault;
}

Task<BodySource::Piece> OriginBody::read() {
  const net::BodyPiece piece = co_await fetch_.read_body(deadline_);
  co_return cut(piece);
}

BodySource::Piece OriginBody::cut(const net::BodyPiece& piece) {
  const uint64_t skipped = std::min<uint64_t>(unwanted_, piece.data.size());
  unwanted_ -= skipped;
  return {http::Bytes::of(piece.data.substr(skipped)), piece.last, piece.fault};
}

}  // namespace herdless::proxy
