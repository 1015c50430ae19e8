#pragma once

#include "cache/flight/broadcast.hpp"
#include "net/exchange.hpp"
#include "proxy/fetch/fetch.hpp"

// The places that a body may come from.
namespace herdless::proxy {

// Of a stored entry, in one of its forms.
class EntryBody final : public net::BodySource {
 public:
  EntryBody(const cache::Entry& entry, http::Bytes form) : entry_(entry), bytes_(form) {}

  void seek(uint64_t offset) override { bytes_.remove_prefix(offset); }
  Piece take() override { return {bytes_, true}; }
  Task<Piece> read() override { co_return take(); }
  // Workers share a body's counts, so only a send that has to wait takes a loan.
  void on_stall() override { loan_.emplace(entry_.shared_body()); }

 private:
  const cache::Entry& entry_;
  http::Bytes bytes_;
  std::optional<cache::Loan> loan_;
};

// Of a flight, as it comes. `changed` is notified by the reader, and when the client leaves.
class FlightBody final : public net::BodySource {
 public:
  FlightBody(cache::Reader& reader, net::Event& changed, const net::Exchange& client)
      : reader_(reader), changed_(changed), client_(client) {}

  void seek(uint64_t offset) override { reader_.skip_to(offset); }
  Piece take() override;
  Task<Piece> read() override;
  const cache::BodyPtr& owner() const { return owner_; }
  // Before the first piece is taken.
  void pass_through(cache::LiveGzip& gzip) { gzip_ = &gzip; }

 private:
  Piece take_compressed();

  cache::Reader& reader_;
  net::Event& changed_;
  const net::Exchange& client_;
  cache::BodyPtr owner_;  // of the last piece
  cache::LiveGzip* gzip_ = nullptr;
  bool has_compressed_ = false;  // the last piece, itself
};

// Of a call to the origin that is for one client alone, read at that client's pace.
class OriginBody final : public net::BodySource {
 public:
  explicit OriginBody(Fetch& fetch, Time deadline = net::never) : fetch_(fetch), deadline_(deadline) {}

  // Decodes what came with the head. If that is broken, the client can still be sent a proper error.
  net::Fault look_ahead();

  void seek(uint64_t offset) override { unwanted_ = offset; }
  Piece take() override { return cut(first_); }
  Task<Piece> read() override;
  // Slow readers must not be able to hold the origin's slots.
  void on_stall() override { fetch_.give_slot_back(); }
  void on_end() override { fetch_.finish(); }

 private:
  Piece cut(const net::BodyPiece& piece);

  Fetch& fetch_;
  Time deadline_;
  net::BodyPiece first_;
  uint64_t unwanted_ = 0;
};

}  // namespace herdless::proxy
