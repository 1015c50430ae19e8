#include "proxy/deliver/esi/gather.hpp"

#include "observe/log.hpp"
#include "policy/body/fragments.hpp"

namespace herdless::proxy {
namespace {

using policy::Reason;

// As much as a connection's own buffers hold, so a page of this size is never refused.
constexpr size_t always_held = size_t{256} << 10U;

// The pieces of a body, which count against the page's bytes while they come.
class Pile {
 public:
  explicit Pile(Visit& visit)
      : visit_(visit),
        memory_(visit.worker.storage.store.relayed()),
        page_(visit.order != nullptr ? visit.order->bytes : own_bytes_) {}
  Pile(const Pile&) = delete;
  Pile& operator=(const Pile&) = delete;
  ~Pile() { page_.left += size_; }

  // Readers of one flight share its pieces, and only those without an owner are copied.
  Reason add(const net::BodySource::Piece& piece, cache::BodyPtr owner) {
    if (piece.fault == net::Fault::again) return Reason::none;
    if (piece.fault != net::Fault::none) return reason_for(piece.fault);
    http::Bytes bytes = piece.bytes;
    if (bytes.size > page_.left) {
      observe::log_warning("max_esi_bytes", concat(visit_.request.key.substr(0, 200),
                                                   " makes a page larger than limits.max_esi_bytes"));
      return Reason::esi;
    }
    if (bytes.size == 0) return Reason::none;
    if (!owner) {
      const size_t by_others = memory_.used() - std::min(page_.unstored, memory_.used());
      page_.unstored += bytes.size;
      if (page_.unstored > always_held && by_others > memory_.limit()) return Reason::memory;
      owner = cache::Body::copy_of(memory_, {bytes.data, bytes.size}, cache::Body::Place::heap);
      bytes = owner->bytes();
    }
    page_.left -= bytes.size;
    size_ += bytes.size;
    pieces_.emplace_back(bytes, std::move(owner));
    return Reason::none;
  }

  cache::EntryPtr as_entry(const http::HeadView& head) const {
    const auto body = cache::Body::with_capacity(memory_, size_, cache::Body::Place::heap);
    for (const auto& [bytes, owner] : pieces_) body->append(bytes.text());
    return unstored_entry(head, body);
  }

 private:
  Visit& visit_;
  cache::Memory& memory_;
  PageBytes own_bytes_{visit_.site->limits.max_esi_bytes};
  PageBytes& page_;
  size_t size_ = 0;
  std::vector<std::pair<http::Bytes, cache::BodyPtr>> pieces_;
};

// Some crawlers ask for the first half megabyte of every page.
bool is_whole_range(const http::ResponseHead& head) {
  std::string_view range = head.fields.value("Content-Range");
  if (http::take_until(range, '-') != "bytes 0") return false;
  const auto last = http::parse_decimal(http::take_until(range, '/'));
  return last && *last + 1 == http::parse_decimal(range);
}

}  // namespace

bool is_needed_whole(const Visit& visit, const http::HeadView& head) {
  if (!visit.may_meet_esi()) return false;
  if (visit.order == nullptr) return policy::reads_esi(*visit.request.route, head);
  return head.status() / 100 == 2 && !http::is_endless_stream(head.copy());
}

cache::EntryPtr unstored_entry(const http::HeadView& head, const cache::BodyPtr& body) {
  std::string wire;
  head.append_as_http1(wire);
  cache::Answer answer;
  answer.head = wire;
  answer.status = head.status();
  return cache::Entry::make(answer, body, {});
}

Task<Gathered> gather(Visit& visit, const cache::Opening& opening, cache::Reader& reader, FlightBody& body) {
  Pile pile(visit);
  for (net::BodySource::Piece piece; !piece.last;) {
    piece = co_await body.read();
    if (const Reason failure = pile.add(piece, body.owner()); failure != Reason::none)
      co_return Gathered{{}, failure};
  }
  if (cache::EntryPtr stored = reader.progress().stored) co_return Gathered{std::move(stored)};
  std::call_once(opening.is_whole_made, [&] {
    opening.whole = pile.as_entry({opening.answer.status, opening.answer.head});
  });
  co_return Gathered{opening.whole};
}

Task<Gathered> gather(Visit& visit, Fetch& fetch, OriginBody& body) {
  Pile pile(visit);
  net::BodySource::Piece piece = body.take();
  Reason failure = pile.add(piece, nullptr);
  while (failure == Reason::none && !piece.last) {
    piece = co_await body.read();
    failure = pile.add(piece, nullptr);
  }
  // The fragments may need its slot.
  fetch.finish();
  if (failure != Reason::none) co_return Gathered{{}, failure};
  http::ResponseHead head = fetch.arrival().head;
  if (head.status == 206 && is_whole_range(head)) head.status = 200;
  co_return Gathered{pile.as_entry(head)};
}

}  // namespace herdless::proxy
