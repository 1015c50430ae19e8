#include "proxy/deliver/sources.hpp"

#include "cache/compress/gzip_joiner.hpp"
#include "cache/flight/flight.hpp"
#include "http/caching/negotiation.hpp"
#include "http/caching/range.hpp"
#include "policy/body/slicing.hpp"

namespace herdless::proxy {

using net::BodySource;
using net::Fault;

// The rest of a flight's body, for a reader that the flight has dropped. It comes from a fetch of that
// reader's own, and only if a strong ETag shows that the origin still has the same bytes. A date would not
// do, since apps put a fixed one on pages that differ at each render.
class FlightBody::Rest {
 public:
  // The client has `position` bytes of the plain body, and with `in_gzip` it has them in whole deflate
  // blocks.
  Rest(const Recipient& to, const cache::Progress& progress, uint64_t position, bool in_gzip)
      : to_(to), progress_(progress), position_(position), in_gzip_(in_gzip) {}

  Task<Piece> read() {
    const bool is_first = !fetch_;
    bool is_open = true;
    if (is_first) is_open = co_await ask();
    net::BodyPiece piece{{}, false, Fault::reset};
    if (is_open) piece = co_await fetch_->read_body();
    const std::string_view skipped = piece.data.substr(0, unwanted_);
    const std::string_view text = piece.data.substr(skipped.size());
    unwanted_ -= skipped.size();
    if (piece.last && unwanted_ > 0) piece.fault = Fault::reset;
    blocks_ = is_first && position_ == 0 ? cache::GzipJoiner::header : "";
    co_return Piece{in_gzip_ ? to_gzip(skipped, text, piece.last) : http::Bytes::of(text), piece.last,
                    piece.fault};
  }

 private:
  Task<bool> ask() {
    const cache::Answer& answer = progress_.opening->answer;
    const http::ResponseHead first = http::ResponseHead::from_wire(answer.head);
    if (!policy::has_strong_tag(first.fields) || first.status != 200 || http::is_encoded(first.fields))
      co_return false;
    cache::Flight clean(to_.worker.storage.store.memory(), to_.request, answer.vary,
                        answer.from_credentials && to_.request.is_personal());
    // The trailer of a gzip body needs the checksum of all the bytes.
    if (!in_gzip_) clean.head.fields.set("Range", concat("bytes=", position_, '-'));
    Fetch::Requester requester;
    fetch_.emplace(to_.worker, to_.site, clean.request, observe::FetchKind::pass);
    const Fault fault = co_await fetch_->ask(clean.request, requester, to_.request.route->wait_timeout);
    if (fault != Fault::none) {
      fetch_->report(fault);
      co_return false;
    }
    fetch_->give_slot_back();

    const http::ResponseHead& head = fetch_->arrival().head;
    const auto range = http::parse_content_range(head.fields.value("Content-Range"));
    const bool is_rest = head.status == 206 && !in_gzip_ && range && range->first == position_ &&
                         range->last + 1 == range->length;
    const std::optional<uint64_t> length = is_rest ? range->length : fetch_->arrival().length;
    unwanted_ = is_rest ? 0 : position_;
    co_return (is_rest || head.status == 200) && (!progress_.length || length == progress_.length) &&
        policy::is_same_version(first.fields, head.fields);
  }

  // The rest is framed but not compressed, since a slow client would hold a deflater's memory for long.
  http::Bytes to_gzip(std::string_view skipped, std::string_view text, bool is_last) {
    constexpr size_t block = cache::GzipJoiner::largest_block;
    std::string only_for_checksum;
    for (size_t at = 0; at < skipped.size(); at += block)
      gzip_.append_block(only_for_checksum, skipped.substr(at, block));
    for (size_t at = 0; at < text.size(); at += block) gzip_.append_block(blocks_, text.substr(at, block));
    if (is_last) gzip_.append_trailer(blocks_);
    room_.resize(blocks_.capacity());
    return http::Bytes::of(blocks_);
  }

  const Recipient& to_;
  const cache::Progress& progress_;
  const uint64_t position_;
  const bool in_gzip_;
  std::optional<Fetch> fetch_;
  uint64_t unwanted_ = 0;  // bytes of the new answer that the client already has
  cache::GzipJoiner gzip_;
  std::string blocks_;
  cache::Reservation room_ = to_.reservation(cache::Purpose::connection);
};

FlightBody::FlightBody(cache::Reader& reader, const cache::Progress& progress, const Recipient& to)
    : reader_(reader), progress_(progress), to_(to) {}

FlightBody::~FlightBody() = default;

// The event is made late, because the readers of a small page find it complete and never wait.
net::Event& FlightBody::changed() {
  if (changed_) return *changed_;
  const std::function<void()> notify = changed_.emplace(to_.worker.loop).notifier();
  reader_.on_change(to_.worker.post, notify);
  to_.client.watch_for_departure(notify);
  notify();  // The flight may have changed since the caller looked.
  return *changed_;
}

BodySource::Piece FlightBody::take() {
  if (rest_) return {{}, false, Fault::reset};
  if (gzip_ != nullptr) return take_compressed();
  using State = cache::Broadcast::Piece::State;
  cache::Broadcast::Piece piece = reader_.read();
  owner_ = std::move(piece.owner);
  position_ += piece.bytes.size;
  if (piece.state == State::wait) return {{}, false, Fault::again};
  return {piece.bytes, piece.state == State::last, piece.state == State::broken ? Fault::reset : Fault::none};
}

BodySource::Piece FlightBody::take_compressed() {
  using State = cache::Broadcast::Piece::State;
  State state = State::wait;
  const cache::LiveGzip::Block block =
      gzip_->block_at(position_, [&]() -> std::optional<cache::LiveGzip::Plain> {
        const cache::Broadcast::Piece plain = reader_.read(cache::LiveGzip::block_size);
        state = plain.state;
        has_compressed_ = state == State::more || state == State::last;
        if (!has_compressed_) return std::nullopt;
        return {{plain.bytes.text(), state == State::last}};
      });
  if (!(owner_ = block.body)) return {{}, false, state == State::wait ? Fault::again : Fault::reset};
  if (!reader_.skip_to(block.plain_end)) return {{}, false, Fault::reset};
  position_ = block.plain_end;
  gzip_->release_before(reader_.first_kept());
  return {owner_->bytes(), block.last};
}

Task<BodySource::Piece> FlightBody::read() {
  // The worker's other clients get a turn between two blocks.
  if (std::exchange(has_compressed_, false)) co_await changed().wait(net::now());
  Piece piece = take();
  while (piece.fault == Fault::again) {
    if (to_.client.has_left()) co_return Piece{{}, false, Fault::cancelled};
    // The flight's own timeouts bound this wait.
    const net::Wake wake = co_await changed().wait(net::never);
    piece = wake != net::Wake::ready ? Piece{{}, false, Fault::cancelled} : take();
  }
  if (piece.fault != Fault::reset) co_return piece;
  // A relay drops a reader that holds up the others. If the flight itself has failed, nobody asks again.
  const bool is_dropped =
      !reader_.skip_to(position_) && !progress_.opening->is_for_other_address(to_.request);
  if (is_dropped && !rest_) rest_ = std::make_unique<Rest>(to_, progress_, position_, gzip_ != nullptr);
  if (rest_) piece = co_await rest_->read();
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
    const net::Wake wake = co_await changed().wait(net::never);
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
