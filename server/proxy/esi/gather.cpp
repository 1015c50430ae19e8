#include "proxy/esi/gather.hpp"

#include "observe/log.hpp"
#include "policy/fragments.hpp"

namespace herdless::proxy {
namespace {

using policy::Reason;

// The pieces of a body, which count against the page's bytes while they come.
class Pile {
 public:
  explicit Pile(Visit& visit)
      : visit_(visit),
        store_(visit.worker.storage.store),
        bytes_left_(visit.order != nullptr ? visit.order->bytes_left : own_bytes_left_) {}
  Pile(const Pile&) = delete;
  Pile& operator=(const Pile&) = delete;
  ~Pile() { bytes_left_ += size_; }

  // Readers of one flight share its pieces, and only those without an owner are copied.
  Reason add(const net::BodySource::Piece& piece, cache::BodyPtr owner) {
    if (piece.fault == net::Fault::again) return Reason::none;
    if (piece.fault != net::Fault::none) return reason_for(piece.fault);
    http::Bytes bytes = piece.bytes;
    if (bytes.size > bytes_left_) {
      observe::log_warning("max_esi_bytes", concat(visit_.request.key.substr(0, 200),
                                                   " makes a page larger than limits.max_esi_bytes"));
      return Reason::esi;
    }
    if (bytes.size == 0) return Reason::none;
    if (!owner) {
      if (!may_borrow(size_ + bytes.size)) return Reason::memory;
      owner = cache::Body::copy_of(store_.memory(), {bytes.data, bytes.size}, cache::Body::Place::heap);
      bytes = owner->bytes();
      loans_.emplace_back(owner);
      store_.note_growth();
    }
    bytes_left_ -= bytes.size;
    size_ += bytes.size;
    pieces_.emplace_back(bytes, std::move(owner));
    return Reason::none;
  }

  Gathered as_entry(const http::HeadView& head) const {
    if (!may_borrow(size_)) return {{}, Reason::memory};
    const auto body = cache::Body::with_capacity(store_.memory(), size_, cache::Body::Place::heap);
    for (const auto& [bytes, owner] : pieces_) body->append(bytes.text());
    store_.note_growth();
    return {unstored_entry(head, body)};
  }

 private:
  // Stored pages must not be pushed out by those that are only passing through.
  bool may_borrow(size_t size) const {
    return size < cache::Body::file_threshold || store_.memory().lent() < store_.memory().limit() / 2;
  }

  Visit& visit_;
  cache::Store& store_;
  size_t own_bytes_left_ = visit_.site->limits.max_esi_bytes;
  size_t& bytes_left_;
  size_t size_ = 0;
  std::vector<std::pair<http::Bytes, cache::BodyPtr>> pieces_;
  std::list<cache::Loan> loans_;
};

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
  co_return pile.as_entry({opening.answer.status, opening.answer.head});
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
  co_return pile.as_entry(fetch.arrival().head);
}

}  // namespace herdless::proxy
